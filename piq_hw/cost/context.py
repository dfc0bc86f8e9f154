"""The context that a command takes when none is asked for."""

from bisect import bisect_left
from collections.abc import Callable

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
        if not 1 <= asked <= model.max_context:
            raise InputError(
                f"this model takes a context of 1 to {model.max_context:,} tokens, not {asked:,}."
            )
        return asked
    usual = min(DEFAULT_CONTEXT, model.max_context)
    if fits(usual):
        return usual
    return bisect_left(range(1, usual), True, key=lambda context: not fits(context)) or usual
