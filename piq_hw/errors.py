"""The errors that reach a user as a line of text."""

import errno
import os
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

_MOST_NEIGHBOURS = 2000


class InputError(ValueError):
    """Refused input. The message names the cause and the remedy."""


class ToolError(RuntimeError):
    """An outside program is missing, or failed."""


def explain(error: BaseException) -> str:
    """Its message, without the number that the system's errors have."""
    if not isinstance(error, OSError):
        return str(error) or type(error).__name__
    if type(error) is OSError and error.errno == errno.ENOSPC and not error.filename:
        return f"{error.strerror}. Free some for the output and for temporary files (TMPDIR)."
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}"


def did_you_mean(name: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A question with a space after it, or nothing if no name is near."""
    spelt = {choice.lower(): choice for choice in known}
    nearest = get_close_matches(name.lower(), spelt, 1, likeness)
    return f"Did you mean {spelt[nearest[0]]}? " if nearest else ""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest right one."""
    choices = list(known)
    hint = did_you_mean(name, choices)
    return InputError(f"unknown {kind} {name!r}. {hint}Choose from {', '.join(choices)}.")


def did_you_mean_beside(path: Path) -> str:
    """About a like file in its folder: `board.toml.txt`, say, as Notepad saves it."""
    neighbours: list[str] = []
    with suppress(OSError), os.scandir(path.parent) as entries:
        neighbours = [e.name for e in islice(entries, _MOST_NEIGHBOURS) if e.name != path.name]
    return did_you_mean(path.name, neighbours, 0.75)


def missing_file(path: Path) -> InputError:
    return InputError(f"{path} does not exist. {did_you_mean_beside(path)}Check the path.")
