"""What benchmarks take and give, and how they time a command."""

import json
import subprocess
import sys
from collections.abc import Callable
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


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    basis: str = "measured"
    goal: str = ""


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_bytes: int
    """Of the largest process."""
    output: Any


# A process inherits its parent's peak memory, so a small one stands between us and the command.
_STARTER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
json.dump([seconds, peak * (1 if sys.platform == "darwin" else 1024), done.stdout], sys.stdout)
sys.exit(done.returncode != 0)
"""


def timed_python(*arguments: str | Path) -> Timed:
    """Run Python afresh, so that start-up counts. It must print JSON."""
    command = [sys.executable, "-I", "-c", _STARTER, sys.executable, "-P", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise ToolError(first_error(result.stderr).removeprefix("Error: "))
    seconds, peak_bytes, output = json.loads(result.stdout)
    return Timed(seconds, peak_bytes, json.loads(output))


def timed_command(*arguments: str | Path) -> Timed:
    return timed_python("-m", "piq_hw", *arguments, "--json")


def best_times(tries: int, *works: Callable[[], object]) -> list[float]:
    """Each work's least seconds. They take turns, so that a noisy moment is no one's alone."""
    rounds = [[timeit(work, number=1) for work in works] for _ in range(tries)]
    return [min(times) for times in zip(*rounds, strict=True)]
