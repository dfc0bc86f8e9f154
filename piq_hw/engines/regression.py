"""The cocotb regression: on the generated Verilog, on its netlist, or on a user's own engine."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from piq_hw.engines.benches import BenchSettings, Outcomes, require_simulator, run_bench, test_names
from piq_hw.engines.modules import modules_of, top_of, verilog_for
from piq_hw.errors import InputError, ToolError
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.design import Design
from piq_hw.hardware.ports import TOP
from piq_hw.toolchain.cells import cell_models
from piq_hw.toolchain.netlists import netlist_sources


@dataclass(frozen=True)
class Verification:
    design: str
    passed: int
    failed: int
    tests: Outcomes
    shown: dict[str, str] = field(default_factory=dict)
    """For each proof that passed, how far it goes."""


def summarize(
    design: Design | Accelerator, tests: Outcomes, shown: dict[str, str] | None = None
) -> Verification:
    if not tests:
        raise ToolError("no test ran: none has a name that matches --only.")
    failed = sum(why is not None for why in tests.values())
    return Verification(design.describe(), len(tests) - failed, failed, tests, shown or {})


def check_pattern(only: str | None) -> None:
    try:
        re.compile(only or "")
    except re.error as error:
        raise InputError(
            f"{only!r} is not a regular expression: {error}. Try 'odd_shapes|reset'."
        ) from error


def verify(
    design: Design | Accelerator,
    *,
    family: str | None = None,
    netlist: bool = False,
    seed: int = 0,
    verilog: Sequence[str | os.PathLike[str]] = (),
    top: str = TOP,
    only: str | None = None,
) -> Verification:
    """Run the tests whose names match the pattern `only`, or all of them, in Icarus Verilog.

    An accelerator's engine is also tested alone. With `netlist`, each is first synthesized for
    `family`. A user's own `verilog` stands for the engine, and is held to the same sums and stream
    rules, but not to our cycle counts. Either may use the primitives of `family`.
    """
    if top != TOP and not verilog:
        raise InputError(f"the top module {top!r} needs its source. Give it with --verilog.")
    if netlist and (verilog or family is None):
        raise InputError("a netlist needs a family, and is made from the generated Verilog only.")
    check_pattern(only)
    models = cell_models(family)
    require_simulator()
    given = [Path(path).absolute() for path in verilog]
    for path in given:
        if not path.is_file():
            raise InputError(f"there is no Verilog file {path}. Check the path.")

    tests: Outcomes = {}
    for module in modules_of(design)[: 1 if given else None]:
        if not (names := test_names(module, only)):
            continue
        with tempfile.TemporaryDirectory(prefix="piq-hw-") as scratch:
            folder, name = Path(scratch), top if given else top_of(module)
            if given:
                sources = given + models
            elif netlist and family:
                sources = netlist_sources(verilog_for(module, family), name, family)
            else:
                sources = [folder / f"{name}.v", *models]
                sources[0].write_text(verilog_for(module, family), encoding="utf-8")
            tests |= run_bench(BenchSettings(module, sources, name, names, seed, not given), folder)
    return summarize(design, tests)
