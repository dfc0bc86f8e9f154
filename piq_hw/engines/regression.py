"""The cocotb regression, on the generated engine or on a user's Verilog with the same ports."""

import os
import re
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from piq_hw.errors import InputError, ToolError
from piq_hw.files import shipped
from piq_hw.hardware.design import Design
from piq_hw.hardware.ports import TOP
from piq_hw.rtl.verilog import engine_verilog
from piq_hw.toolchain.cells import cell_models
from piq_hw.toolchain.programs import find_program, first_error, require_module, run

SETTINGS_FILE = "settings.json"
RESULTS_FILE = "results.xml"
LOG_FILE = "log.txt"


class BenchSettings(msgspec.Struct):
    design: Design
    seed: int
    sources: list[str]
    top: str
    only: str | None
    exact_cycles: bool


@dataclass(frozen=True)
class Verification:
    design: str
    passed: int
    failed: int
    tests: dict[str, str | None]
    """Why each test failed, or None if it passed."""


def verify(
    design: Design,
    *,
    family: str | None = None,
    seed: int = 0,
    verilog: Sequence[str | os.PathLike[str]] = (),
    top: str = TOP,
    only: str | None = None,
) -> Verification:
    """Run the tests whose names match the pattern `only`, or all of them, in Icarus Verilog.

    A user's own `verilog` is held to the same sums and stream rules, but not to our cycle counts.
    Either may use the primitives of `family`.
    """
    if top != TOP and not verilog:
        raise InputError(f"the top module {top!r} needs its source. Give it with --verilog.")
    try:
        re.compile(only or "")
    except re.error as error:
        raise InputError(
            f"{only!r} is not a regular expression: {error}. Try 'odd_shapes|reset'."
        ) from error
    models = cell_models(family)
    require_module("cocotb", "verify")
    require_module("cocotbext", "verify")
    find_program("iverilog")
    sources = [Path(path).absolute() for path in verilog]
    for path in sources:
        if not path.is_file():
            raise InputError(f"there is no Verilog file {path}. Check the path.")
    with tempfile.TemporaryDirectory(prefix="piq-hw-") as scratch:
        folder = Path(scratch)
        if not verilog:
            sources = [folder / f"{TOP}.v"]
            sources[0].write_text(engine_verilog(design, family), encoding="utf-8")
        sources += models
        settings = BenchSettings(design, seed, list(map(str, sources)), top, only, not verilog)
        (folder / SETTINGS_FILE).write_bytes(msgspec.json.encode(settings))
        run("Icarus Verilog", [sys.executable, shipped("sim/run_bench.py")], folder)
        tests = _read_results(folder)
    failed = sum(why is not None for why in tests.values())
    return Verification(design.describe(), len(tests) - failed, failed, tests)


def _read_results(folder: Path) -> dict[str, str | None]:
    """cocotb exits with 0 when tests fail or none ran, so only its results file can say."""
    results = folder / RESULTS_FILE
    cases = ElementTree.parse(results).findall(".//testcase") if results.is_file() else []
    tests: dict[str, str | None] = {}
    for case in cases:
        problems = [*case.findall("failure"), *case.findall("error")]
        if problems:
            why = problems[0].get("message") or problems[0].get("type") or "failed"
            tests[case.attrib["name"]] = why.splitlines()[0]
        elif case.find("skipped") is None:
            tests[case.attrib["name"]] = None
    if not tests:
        log = (folder / LOG_FILE).read_text(encoding="utf-8", errors="replace")
        raise ToolError(f"no test ran: {first_error(log)}")
    return tests
