"""Model checking with the ABC that is inside Yosys."""

import json
from dataclasses import dataclass
from pathlib import Path

from piq_hw.toolchain.programs import run_yosys

# A cover is reached if the assertion of its opposite fails.
_COVERS = r"""
module \$cover (input A, EN);
  \$assert _TECHMAP_REPLACE_ (.A(!A), .EN(EN));
endmodule
"""
TO_GATES = (
    "memory_collect; memory_map; opt_clean; opt_expr -keepdc; wreduce -keepdc; techmap; opt_clean; "
    "dffunmap; aigmap; setundef -anyseq; opt_clean"
)
_STEPS = 14
"""Of an induction: enough for a job to load."""
_GATE = "module gate(input a, b, output y); assign y = a & b; endmodule"


@dataclass(frozen=True)
class Verdict:
    holds: bool | None
    """None if the search gave up."""
    cycle: int | None
    """In which it fails, if the method says."""


@dataclass(frozen=True)
class Circuit:
    """Assertions under their assumptions, on one clock. What nothing drives is free."""

    path: Path
    labels: list[str]

    def prove(self, labels: list[str], seconds: int) -> Verdict:
        """For all time: PDR looks for an inductive invariant. Rules help each other to it."""
        search = f"&scorr; &put; addflop; pdr -T {seconds}"
        return run_abc(f"{self._cone(*labels)}; {search}", self.path.parent)

    def is_inductive(self, label: str) -> bool:
        """Whether it holds at first, and then by induction over the signals shown to be equal."""
        merged = f"{self._cone(label)}; &lcorr; &scorr; &put; addflop; write_aiger merged.aig"
        step = f"{merged}; ind -F {_STEPS} -C 5000"
        base = f"read merged.aig; frames -i -F {_STEPS + 1}; orpos; iprove"
        return all(run_abc(part, self.path.parent).holds for part in (step, base))

    def prove_for(self, label: str, cycles: int, *, few_inputs: bool = False) -> Verdict:
        """Decision diagrams suit products of few bits, on which SAT solvers are slow."""
        diagrams = "ifraig -C 100; &get; &trim; &put; collapse; strash; " * few_inputs
        unrolled = f"{self._cone(label)}; &put; addflop; frames -i -F {cycles}; orpos"
        return run_abc(f"{unrolled}; {diagrams}iprove", self.path.parent)

    def refute(self, label: str, cycles: int, seconds: int) -> Verdict:
        """Look for the shortest failure."""
        search = f"&put; addflop; bmc3 -F {cycles} -T {seconds}"
        return run_abc(f"{self._cone(label)}; {search}", self.path.parent)

    def _cone(self, *labels: str) -> str:
        others = (f"zeropo -N {n}; " for n, label in enumerate(self.labels) if label not in labels)
        return f"read_aiger {self.path.name}; fold; {''.join(others)}orpos; &get -n; &scl"


def write_circuit(script: str, path: Path) -> Circuit:
    """From the flat design that this Yosys script makes, in the folder of `path`."""
    (path.parent / "covers.v").write_text(_COVERS, encoding="utf-8")
    names = path.with_suffix(".json")
    written = f"write_aiger -zinit -ywmap {names.name} {path.name}"
    lowered = "setundef -undriven -anyseq; async2sync; chformal -lower; techmap -map covers.v"
    run_yosys(f"{script}; {lowered}; {TO_GATES}; {written}", path.parent)
    asserts = json.loads(names.read_bytes())["asserts"]
    return Circuit(path, [name[-1].removeprefix("\\") for name in asserts])


def run_abc(commands: str, folder: Path) -> Verdict:
    # Yosys starts ABC only for a design with a gate in it, and wants that gate back.
    script = f"write_blif gate.blif; {commands}; write_status status; read gate.blif; strash; map"
    (folder / "check.abc").write_text(script, encoding="utf-8")
    (folder / "gate.v").write_text(_GATE, encoding="utf-8")
    run_yosys("read_verilog gate.v; techmap; abc -script check.abc", folder)
    status, _, _, *failure = (folder / "status").read_text(encoding="utf-8").splitlines()[0].split()
    holds = {"snl_UNSAT": True, "snl_SAT": False}.get(status)
    return Verdict(holds, int(failure[1]) if failure else None)
