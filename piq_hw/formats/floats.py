"""float32, as the arithmetic takes and rounds it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from piq_hw.errors import InputError

# Adding 0.5 itself would carry the float32 just below a half up to 1.
ALMOST_HALF = np.nextafter(np.float32(0.5), np.float32(0))


def round_half_away(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """The nearest integers, with ties away from zero."""
    rounded: NDArray[np.float32] = np.trunc(values + np.copysign(ALMOST_HALF, values))
    return rounded


def real_array(name: str, values: ArrayLike) -> NDArray[Any]:
    """`values` as an array of real numbers in their own type, without a copy if they are one."""
    try:
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} is no array of numbers ({error}). Give a NumPy array.") from error
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise InputError(f"{name} has type {array.dtype}. Give real numbers.")
    return array


def finite_float32(name: str, values: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore", invalid="ignore"):
        floats = np.asarray(values, np.float32, order="C")
    if not np.isfinite(floats).all():
        raise InputError(
            f"{name} holds a value that is not finite in float32 (inf or NaN). "
            "Repair it, or get a sound copy."
        )
    return floats
