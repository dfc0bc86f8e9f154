"""Mutation testing: how many small faults in the Verilog the cocotb regression catches."""

import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from piq_hw.engines.benches import BenchSettings, require_simulator, run_bench, test_names
from piq_hw.engines.modules import top_of, verilog_for
from piq_hw.errors import InputError, ToolError
from piq_hw.files import shipped
from piq_hw.fpga.builds import CXXRTL_HEADERS
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.design import Design
from piq_hw.toolchain.equivalence import proved_equivalent
from piq_hw.toolchain.mutants import NETLIST, SELECT_BITS, TRACE, Mutants, mutate
from piq_hw.toolchain.programs import find_program, run, run_yosys

MAX_MUTANTS = (1 << SELECT_BITS) - 1


@dataclass(frozen=True)
class MutationScore:
    """Each mutant is in one of the three, with its change."""

    design: str
    caught: dict[str, str]
    """And a test that fails on it."""
    equivalent: list[str]
    """Proved so."""
    missed: list[str]
    """Some of these may be equivalent too."""

    @property
    def score(self) -> float:
        return len(self.caught) / max(1, len(self.caught) + len(self.missed))


def mutation_score(
    module: Design | Accelerator, count: int, *, seed: int = 0, only: str | None = None
) -> MutationScore:
    """Mutate an engine, or an accelerator outside its engine, and run that module's tests.

    A compiled replay of the tests' stimulus finds which of them see a mutant at all. It counts as
    caught only once one of those really fails.
    """
    if not 1 <= count <= MAX_MUTANTS:
        raise InputError(f"there can be 1 to {MAX_MUTANTS:,} mutants, not {count}.")
    require_simulator()
    spared = "c:*engine.*" if isinstance(module, Accelerator) else "t:$mem_v2"
    with tempfile.TemporaryDirectory(prefix="piq-hw-") as scratch:
        mutants = mutate(verilog_for(module), top_of(module), count, seed, spared, Path(scratch))
        tests = test_names(module, only)
        if any(_failures(module, mutants, [(0, test) for test in tests], recording=True)):
            raise ToolError("the design fails its regression unchanged. Run `piq-hw verify`.")

        untried = _tests_that_see(mutants, tests)
        caught: dict[int, str] = {}
        while trials := [
            (n, left.pop(0)) for n, left in untried.items() if left and n not in caught
        ]:
            failures = _failures(module, mutants, trials)
            caught |= {
                n: test for (n, test), failed in zip(trials, failures, strict=True) if failed
            }

        names = {n: f"{n}: {change}" for n, change in enumerate(mutants.changes, 1)}
        equivalent = list(proved_equivalent(mutants, [n for n in names if n not in untried]))
    return MutationScore(
        module.describe(),
        {names[n]: test for n, test in sorted(caught.items())},
        [names[n] for n in equivalent],
        [name for n, name in names.items() if n not in caught and n not in equivalent],
    )


def _failures(
    module: Design | Accelerator,
    mutants: Mutants,
    trials: list[tuple[int, str]],
    *,
    recording: bool = False,
) -> list[bool]:
    """Whether each test fails on its mutant. All run in one simulation."""
    folder = mutants.folder
    (folder / "recorder.v").write_text(mutants.recorder(recording=recording), encoding="utf-8")
    numbers, tests = zip(*trials, strict=True)
    sources = [folder / "recorder.v", folder / NETLIST]
    settings = BenchSettings(module, sources, mutants.top, list(tests), mutants=list(numbers))
    outcomes = run_bench(settings, folder)
    return [outcomes[f"trial/number={n}"] is not None for n in range(len(trials))]


def _tests_that_see(mutants: Mutants, tests: list[str]) -> dict[int, list[str]]:
    """By mutant, those in which a valid output differs, the soonest first."""
    folder, compiler = mutants.folder, find_program("c++")
    (folder / "observer.v").write_text(mutants.observer(), encoding="utf-8")
    run_yosys(
        f"read_verilog {NETLIST} observer.v; hierarchy -top observed; proc; flatten; opt -purge; "
        "splitnets -driver; opt_clean -purge; write_cxxrtl -g0 observed.h",
        folder,
    )
    flags = ["-std=c++17", "-O1", "-DCXXRTL_NDEBUG", "-isystem", CXXRTL_HEADERS, "-isystem", "."]
    run("the C++ compiler", [compiler, *flags, shipped("sim/replay.cpp"), "-o", "replay"], folder)
    found = run("the replay", [folder / "replay", TRACE, str(len(mutants.changes))], folder)
    differences = [tuple(map(int, line.split())) for line in found.splitlines()]
    seeing = defaultdict(list)
    for mutant, test, _ in sorted(differences, key=lambda each: each[2]):
        seeing[mutant].append(tests[test])
    return dict(seeing)
