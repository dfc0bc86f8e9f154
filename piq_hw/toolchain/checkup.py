"""Which of the catalogue's programs and extras this machine has."""

import platform
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import metadata

from piq_hw.files import cache_folder
from piq_hw.toolchain.catalogue import EXTRAS, PROGRAMS, Extra, Program
from piq_hw.toolchain.programs import has_module, locate_program

_PATIENCE_SECONDS = 5
_VERSION = re.compile(r"(?<![\d.])\d{1,9}(\.\d{1,9})+")


@dataclass(frozen=True)
class FoundProgram:
    name: str
    ready: bool
    problem: str | None
    path: str | None
    version: str | None
    enables: str
    install: str


@dataclass(frozen=True)
class FoundExtra:
    name: str
    ready: bool
    missing: list[str]
    versions: dict[str, str | None]
    """Of the distributions that are present."""
    enables: str
    install: str


@dataclass(frozen=True)
class Checkup:
    version: str | None
    python: str
    cache_folder: str
    programs: list[FoundProgram]
    extras: list[FoundExtra]


def doctor() -> Checkup:
    """Look for every optional program and extra. It imports none of them, and writes nothing."""
    with ThreadPoolExecutor(len(PROGRAMS)) as pool:
        programs = pool.map(_check_program, PROGRAMS)
        extras = list(map(_check_extra, EXTRAS))
    python, cache = platform.python_version(), str(cache_folder())
    return Checkup(_installed_version("piq-hw"), python, cache, list(programs), extras)


def _check_program(program: Program) -> FoundProgram:
    path = locate_program(program.name)
    version, problem = _ask_version(program, path) if path else (None, "missing")
    return FoundProgram(
        program.name, not problem, problem, path, version, program.enables, program.install
    )


def _ask_version(program: Program, path: str) -> tuple[str | None, str | None]:
    """The version, and what is wrong."""
    if not program.ask_version:
        return None, None
    try:
        answer = subprocess.run(
            [path, *program.ask_version],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
            check=True,
        )
    except subprocess.TimeoutExpired:
        return None, "does not answer"
    except (OSError, subprocess.CalledProcessError):
        return None, "does not run"
    match = _VERSION.search(answer.stdout + answer.stderr)
    if not match:
        return None, None
    too_old = tuple(map(int, match[0].split("."))) < program.least_version
    return match[0], "too old" if too_old else None


def _check_extra(extra: Extra) -> FoundExtra:
    missing = [name for module, name in extra.modules.items() if not has_module(module)]
    versions = {
        name: _installed_version(name) for name in extra.modules.values() if name not in missing
    }
    return FoundExtra(extra.name, not missing, missing, versions, extra.enables, extra.install)


def _installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
