"""Running a cocotb bench of `sim/` in Icarus Verilog."""

import pickle
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from piq_hw.errors import ToolError
from piq_hw.files import shipped
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.design import Design
from piq_hw.toolchain.programs import find_program, first_error, require_extra, run

RESULTS_FILE = "results.xml"
LOG_FILE = "log.txt"
_SETTINGS_FILE = "settings.pickle"

Outcomes = dict[str, str | None]
"""Why each test failed, or None if it passed."""


@dataclass(frozen=True)
class BenchSettings:
    design: Design | Accelerator
    sources: list[Path]
    top: str
    tests: list[str]
    seed: int = 0
    ours: bool = True
    """Whether the Verilog must keep the cycles that we predict."""
    mutants: list[int] | None = None
    """For Verilog that has mutants, the one to switch on in each test."""

    @property
    def engine(self) -> Design:
        return self.design.engine if isinstance(self.design, Accelerator) else self.design


def bench_of(module: Design | Accelerator) -> str:
    return "accelerator_bench" if isinstance(module, Accelerator) else "engine_bench"


def test_names(module: Design | Accelerator, only: str | None = None) -> list[str]:
    """Read from the bench's text, as it can be imported only inside a simulator."""
    source = shipped(f"sim/{bench_of(module)}.py").read_text(encoding="utf-8")
    names = re.findall(r"^@cocotb\.test\(\)\nasync def (\w+)", source, re.M)
    return [name for name in names if re.search(only or "", name)]


def require_simulator() -> None:
    require_extra("verify")
    find_program("iverilog")


def read_settings(folder: Path) -> BenchSettings:
    settings: BenchSettings = pickle.loads((folder / _SETTINGS_FILE).read_bytes())
    return settings


def run_bench(settings: BenchSettings, folder: Path) -> Outcomes:
    """cocotb exits with 0 when tests fail or none ran, so only its results file can say."""
    (folder / _SETTINGS_FILE).write_bytes(pickle.dumps(settings))
    results = folder / RESULTS_FILE
    results.unlink(missing_ok=True)
    run("Icarus Verilog", [sys.executable, shipped("sim/run_bench.py")], folder)
    if not results.is_file():
        log = (folder / LOG_FILE).read_text(encoding="utf-8", errors="replace")
        raise ToolError(f"no test ran: {first_error(log)}")
    outcomes: Outcomes = {}
    for case in ElementTree.parse(results).findall(".//testcase"):
        problems = [*case.findall("failure"), *case.findall("error")]
        if problems:
            why = problems[0].get("message") or problems[0].get("type") or "failed"
            outcomes[case.attrib["name"]] = why.splitlines()[0]
        elif case.find("skipped") is None:
            outcomes[case.attrib["name"]] = None
    return outcomes
