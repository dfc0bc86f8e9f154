"""What benchmarks take and give, and how they time a command."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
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


def timed_python(*arguments: str | Path) -> Timed:
    """Run Python afresh, so that start-up counts. It must print JSON."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-P", *arguments], stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise ToolError(
                first_error(errors.read().decode(errors="replace")).removeprefix("Error: ")
            )
        return Timed(
            seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), json.load(output)
        )


def timed_command(*arguments: str | Path) -> Timed:
    return timed_python("-m", "piq_hw", *arguments, "--json")
