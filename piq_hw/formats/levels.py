"""From codes to their levels, and from any numbers to the nearest levels and codes."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.catalogue import Format
from piq_hw.formats.floats import round_half_away

_HALVES = 256  # A codebook's midpoints are whole halves, fewer than this many from zero.


def levels_of(format: Format, codes: NDArray[np.int8]) -> NDArray[np.float32]:
    if format.codebook:
        return np.array(format.codebook, np.float32)[codes - format.code_min]
    levels = codes.astype(np.float32)
    if format.mid_rise:
        levels += np.float32(format.level_offset)
    return levels


def codes_near(format: Format, places: NDArray[np.float32]) -> NDArray[np.int8]:
    """The codes of the nearest levels. A tie goes to the code, or entry, farther from zero."""
    if format.codebook:
        midpoints = _midpoints(format)
        upper, lower = (midpoints.searchsorted(places, side) for side in ("right", "left"))
        return (np.where(places < 0, lower, upper) + format.code_min).astype(np.int8)
    places = (places - np.float32(format.level_offset)).clip(format.code_min, format.code_max)
    return round_half_away(places).astype(np.int8)


def snap(format: Format, places: NDArray[np.float32]) -> NDArray[np.float32]:
    """Move finite numbers to their nearest levels, in place and quickly. Ties go either way."""
    if format.codebook:
        halves = np.floor(2 * places).clip(-_HALVES, _HALVES - 1).astype(np.intp)
        return _level_by_half(format).take(halves + _HALVES, out=places)
    (np.floor if format.mid_rise else np.rint)(places, out=places)
    places.clip(np.float32(format.code_min), np.float32(format.code_max), out=places)
    if format.mid_rise:
        places += np.float32(format.level_offset)
    return places


def _midpoints(format: Format) -> NDArray[np.float32]:
    levels = np.array(format.levels, np.float32)
    return (levels[1:] + levels[:-1]) / 2


@cache
def _level_by_half(format: Format) -> NDArray[np.float32]:
    centres = (np.arange(-_HALVES, _HALVES, dtype=np.float32) + 0.5) / 2
    return levels_of(format, codes_near(format, centres))
