"""Bring wanted scales into the stored form: float16, under one exponent for the tensor."""

import math

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import InputError
from piq_hw.formats.catalogue import EXPONENTS, Format
from piq_hw.formats.scales import fit_span

_LARGEST = 65504.0
_LEAST_NORMAL = 2.0**-14
_SUBNORMAL_UNIT = 2.0**-24
_LEAST_USABLE = 8 * _SUBNORMAL_UNIT  # Rounding up adds an eighth at most.
_DEAD_WEIGHT = 2.0**-30


def store_scales(
    name: str, format: Format, wanted: NDArray[np.float64]
) -> tuple[NDArray[np.float16], int]:
    row_tops = np.abs(wanted).max(axis=1)
    row_tops = row_tops[row_tops > 0]
    exponent = _exponent(row_tops)
    if exponent > EXPONENTS[-1]:
        raise InputError(f"{name} has weights too near the limit of float32. Scale it down.")
    # Trained models have rows that decayed to almost nothing, which may lose their precision.
    alive = row_tops * -format.levels[0] >= _DEAD_WEIGHT
    if (row_tops[alive] < math.ldexp(_LEAST_USABLE, exponent)).any():
        raise InputError(
            f"{name} has rows {row_tops.max() / row_tops[alive].min():.0e} times larger than "
            "others, more than float16 scales can cover. Rescale those rows, or split it."
        )
    sizes = np.ldexp(np.abs(wanted), -exponent)
    # Subnormals are coarse. Rounding them down would clip weights, or zero a block.
    rounded_up = np.ceil(sizes / _SUBNORMAL_UNIT) * _SUBNORMAL_UNIT
    sizes = np.where(sizes < _LEAST_NORMAL, rounded_up, sizes)
    return fit_span(np.where(wanted < 0, -sizes, sizes).astype(np.float16)), exponent


def _exponent(row_tops: NDArray[np.float64]) -> int:
    if ((row_tops >= _LEAST_NORMAL) & (row_tops <= _LARGEST)).all():
        return 0
    # The largest scale goes to [2^14, 2^15), which leaves the others the most room.
    return max(math.frexp(row_tops.max())[1] - 15, EXPONENTS[0])
