"""The errors that reach a user as a line of text."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Refused input. The message names the cause and the remedy."""


class ToolError(RuntimeError):
    """An outside program is missing, or failed."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest right one."""
    choices = list(known)
    nearest = get_close_matches(name.lower(), choices, n=1)
    hint = f"Did you mean {nearest[0]}? " if nearest else ""
    return InputError(f"unknown {kind} {name!r}. {hint}Choose from {', '.join(choices)}.")
