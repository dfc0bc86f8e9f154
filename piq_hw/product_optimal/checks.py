"""What this package refuses."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from piq_hw.errors import InputError
from piq_hw.formats.floats import real_array

Doubles = NDArray[np.float64]

MAX_LEVELS = 4096


def check_rho(rho: float) -> float:
    if not (isinstance(rho, Real) and -1 <= rho <= 1):
        raise InputError(f"rho is {rho}. Give a correlation from -1 to 1.")
    return float(rho)


def check_levels(levels: int) -> int:
    return check_count("levels", levels, 2, MAX_LEVELS)


def check_terms(terms: int) -> int:
    return check_count("terms", terms, 1, 1 << 20)


def check_count(name: str, count: int, least: int, most: int) -> int:
    if not (isinstance(count, Integral) and least <= count <= most):
        raise InputError(f"{name} is {count!r}. Give a whole number from {least} to {most:,}.")
    return int(count)


def finite(name: str, values: ArrayLike, axes: tuple[int, ...] | None = None) -> Doubles:
    """`axes` are the numbers of axes that the array may have."""
    array = real_array(name, values).astype(np.float64, copy=False)
    if axes and (array.ndim not in axes or not array.size):
        wanted = " or ".join(map(str, axes))
        raise InputError(f"{name} has shape {array.shape}. Give {wanted} axes, none of them empty.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds inf or NaN. Give finite numbers.")
    return array


def paired_samples(x: ArrayLike, y: ArrayLike) -> tuple[Doubles, Doubles]:
    first, second = finite("x", x), finite("y", y)
    if first.shape != second.shape:
        raise InputError(f"x has shape {first.shape} and y {second.shape}. Give them in pairs.")
    for name, samples in (("x", first), ("y", second)):
        if not samples.size or samples.min() == samples.max():
            raise InputError(f"the samples of {name} are constant or missing. Give some that vary.")
    return first.ravel(), second.ravel()
