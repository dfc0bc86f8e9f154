"""The context that a command takes when none is asked for."""

from bisect import bisect_left
from collections.abc import Callable

from piq_hw.cost.estimate import MemoryUse
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture

DEFAULT_CONTEXT = 512


def choose_context(
    model: Architecture | None, asked: int | None, fits: Callable[[int], bool]
) -> int | None:
    """What was asked; else 512 or the most that fits. If none fits, less would not help."""
    if model is None:
        if asked is not None:
            raise InputError("bare matrices have no key-value cache. Leave the context out.")
        return None
    if asked is not None:
        most = model.longest_context
        if not 1 <= asked <= most:
            raise InputError(f"this model takes a context of 1 to {most:,} tokens, not {asked:,}.")
        return asked
    usual = min(DEFAULT_CONTEXT, model.max_context)
    return usual if fits(usual) else _most_below(usual, fits) or usual


def memory_problem(
    memory_at: Callable[[int | None], MemoryUse], context: int | None, advise: bool = True
) -> str | None:
    """Why the memory that holds the cache is too small, and the longest context that it takes."""
    use = memory_at(context)
    if use.fits:
        return None
    at = f" at a context of {context:,}" if context else ""
    cause = f"the {use.name} holds {use.available:,} bytes, and needs {use.needed:,}{at}."
    if not advise:
        return cause
    if most := _most_below(context or 0, lambda tokens: memory_at(tokens).fits):
        return f"{cause} Lower --context to {most:,}."
    return f"{cause} Use a narrower format or a smaller model."


def _most_below(context: int, fits: Callable[[int], bool]) -> int:
    return bisect_left(range(1, context), True, key=lambda tokens: not fits(tokens))
