"""What benchmarks take and give, and how they time a command."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from timeit import timeit
from typing import Any

from piq_hw.errors import ToolError
from piq_hw.toolchain.programs import first_error

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M"


@dataclass(frozen=True)
class Settings:
    model: str = DEFAULT_MODEL
    text: Path | None = None
    """For scoring quality."""
    calibration: Path | None = None
    more_models: Sequence[str] = ()
    """This and `rows` are for `commands`."""
    rows: Sequence[str] = ()
    progress: Callable[[str, int, int], None] = lambda label, done, total: None


@dataclass(frozen=True)
class Figure:
    name: str
    value: float | None
    """None if it was not measured, and then `basis` says why."""
    unit: str
    basis: str = "measured"
    goal: str = ""
    model: str = ""
    """Where a benchmark takes several."""


@dataclass(frozen=True)
class Timed:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    """Of the largest process."""
    printed: str

    @property
    def output(self) -> Any:
        return json.loads(self.printed)


# A process inherits its parent's peak memory, so a small one stands between us and the command.
_STARTER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
json.dump([seconds, used.ru_utime + used.ru_stime, peak, done.stdout], sys.stdout)
sys.exit(done.returncode != 0)
"""


def timed_python(
    *arguments: str | Path, folder: Path | None = None, variables: Mapping[str, str] | None = None
) -> Timed:
    """Run Python afresh, so that start-up counts."""
    command = [sys.executable, "-I", "-c", _STARTER, sys.executable, "-P", *arguments]
    environment = {**os.environ, **(variables or {})}
    result = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        raise ToolError(first_error(result.stderr).removeprefix("Error: "))
    return Timed(*json.loads(result.stdout))


def timed_command(*arguments: str | Path) -> Timed:
    return timed_python("-m", "piq_hw", *arguments, "--json")


def best_times(tries: int, *works: Callable[[], object]) -> list[float]:
    """Each work's least seconds. They take turns, so that a noisy moment is no one's alone."""
    rounds = [[timeit(work, number=1) for work in works] for _ in range(tries)]
    return [min(times) for times in zip(*rounds, strict=True)]
