"""GGUF holds Llama 3's rope scaling as a table: how many times slower each pair turns."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from piq_hw.families.architecture import Architecture, RopeScaling
from piq_hw.families.rotary import rotary_turns

# The table fixes only the ratios of the band's edges to the first context. This is Llama 3's.
_FIRST_CONTEXT = 8192
_TOLERANCE = 1e-5


def rope_factors(model: Architecture) -> NDArray[np.float32]:
    return (rotary_turns(replace(model, rope_scaling=None)) / rotary_turns(model)).astype(
        np.float32
    )


def find_scaling(unscaled: Architecture, factors: NDArray[np.float32]) -> RopeScaling | None:
    """The scaling that gives these positive factors, in the fewest digits. None if none does."""
    slowest = float(factors.max())
    if factors.min() == slowest:
        return RopeScaling("linear", slowest)
    if slowest <= 1:
        return None
    # The share of its speed that a pair keeps is linear in its turns, within the band.
    kept = (1 / factors.astype(np.float64) - 1 / slowest) / (1 - 1 / slowest)
    turns = rotary_turns(unscaled) * _FIRST_CONTEXT
    inside = np.flatnonzero((kept > 0) & (kept < 1))
    first_slowest = int(kept.argmin())
    lines = [(first_slowest - 1, first_slowest)]
    if len(inside):
        lines += [(inside[0] - 1, inside[0]), (inside[0], inside[-1])]
    for digits in range(1, 10):
        for quick, slow in lines:
            if kept[quick] <= kept[slow]:
                continue
            span = (turns[quick] - turns[slow]) / (kept[quick] - kept[slow])
            edge = turns[slow] - kept[slow] * span
            factor, low, high = (float(f"{x:.{digits}g}") for x in (slowest, edge, edge + span))
            if not 0 < low < high:
                continue
            scaling = RopeScaling("llama3", factor, low, high, _FIRST_CONTEXT)
            given = rope_factors(replace(unscaled, rope_scaling=scaling))
            if np.allclose(given, factors, rtol=_TOLERANCE, atol=0):
                return scaling
    return None
