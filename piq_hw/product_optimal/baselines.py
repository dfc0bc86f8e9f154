"""The usual quantizers, to compare with.

The first four are for a unit Gaussian, each with the range that gives it the least squared error.
The others round arrays under scales of their own, which they take along the last axis.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import ndtri

from piq_hw.product_optimal.checks import Doubles, check_levels, finite
from piq_hw.product_optimal.designs import lloyd_max
from piq_hw.product_optimal.gaussian import cell_integrals
from piq_hw.product_optimal.quantizer import ScalarQuantizer, in_units

__all__ = ["a_law", "fp8", "int8", "lloyd_max", "mu_law", "nf4", "nvfp4", "uniform"]

_MU, _A = 255, 87.6  # ITU-T G.711
_NF4_BLOCK, _NF4_LAST_QUANTILE = 64, 1 - (1 / 30 + 1 / 32) / 2
_NVFP4_BLOCK = 16
_E4M3_MAX, _E2M1_MAX = 448, 6


def uniform(levels: int) -> ScalarQuantizer:
    return _expanded(levels, lambda u: u)


def mu_law(levels: int) -> ScalarQuantizer:
    return _expanded(levels, lambda u: np.expm1(u * np.log1p(_MU)) / _MU)


def a_law(levels: int) -> ScalarQuantizer:
    span = 1 + np.log(_A)
    return _expanded(levels, lambda u: np.where(u * span < 1, u * span, np.exp(u * span - 1)) / _A)


def int8(x: ArrayLike) -> Doubles:
    """-127 to 127, with one scale for each vector."""
    return _by_peak(x, None, lambda unit: np.rint(unit * 127) / 127)


def fp8(x: ArrayLike) -> Doubles:
    """E4M3, with one scale for each vector."""
    return _by_peak(x, None, lambda unit: _e4m3(unit * _E4M3_MAX) / _E4M3_MAX)


def nf4(x: ArrayLike) -> Doubles:
    """QLoRA's NormalFloat, with one scale for each 64 values."""
    return _by_peak(x, _NF4_BLOCK, normal_float())


def nvfp4(x: ArrayLike) -> Doubles:
    """E2M1, with an E4M3 scale for each 16 values, under one scale for the whole array."""
    values = np.atleast_1d(finite("x", x))
    peaks = _peaks(values, _NVFP4_BLOCK)
    unit = peaks.max(initial=0) / (_E4M3_MAX * _E2M1_MAX)
    scales = _e4m3(in_units(peaks / _E2M1_MAX, unit)) * unit
    rounded: Doubles = _minifloat(in_units(values, scales), 1, 0, _E2M1_MAX) * scales
    return rounded


@cache
def normal_float() -> ScalarQuantizer:
    """NF4's levels: zero, and evenly spaced quantiles on each side of it."""
    below, above = (ndtri(np.linspace(0.5, _NF4_LAST_QUANTILE, count)) for count in (8, 9))
    return ScalarQuantizer(np.concatenate([-below[:0:-1], above]) / above[-1])


def _expanded(levels: int, expand: Callable[[Doubles], Doubles]) -> ScalarQuantizer:
    """Even steps from -1 to 1, through a curve that takes 0 to 0 and 1 to 1."""
    steps = (2 * np.arange(check_levels(levels)) + 1) / levels - 1
    shape = ScalarQuantizer(np.sign(steps) * expand(np.abs(steps)))

    def error(log_range: float) -> float:
        scaled = shape.scaled(np.exp(log_range))
        edges = np.array([-np.inf, *scaled.thresholds, np.inf])
        moments, shares, _ = cell_integrals(edges, np.zeros(1), 1)[:, 0]
        return float(1 - 2 * moments @ scaled.levels + shares @ scaled.levels**2)

    # A logarithmic curve has a dip for each level that may serve the bulk, so look widely first.
    tried = np.linspace(0, 6, 61)
    best = min(tried, key=error)
    found = minimize_scalar(error, bounds=(best - 0.1, best + 0.1), method="bounded")
    return shape.scaled(np.exp(found.x))


def _by_peak(x: ArrayLike, block: int | None, rounding: Callable[[Doubles], Doubles]) -> Doubles:
    values = np.atleast_1d(finite("x", x))
    peaks = _peaks(values, block or max(values.shape[-1], 1))
    return rounding(in_units(values, peaks)) * peaks


def _peaks(values: Doubles, block: int) -> Doubles:
    """For each value, the largest magnitude in its block."""
    count = values.shape[-1]
    peaks = np.maximum.reduceat(np.abs(values), np.arange(0, count, block), axis=-1)
    return peaks.repeat(block, axis=-1)[..., :count]


def _e4m3(x: Doubles) -> Doubles:
    return _minifloat(x, 3, -6, _E4M3_MAX)


def _minifloat(x: Doubles, fraction_bits: int, least_exponent: int, largest: float) -> Doubles:
    steps = np.ldexp(1.0, np.maximum(np.frexp(x)[1] - 1, least_exponent) - fraction_bits)
    rounded: Doubles = (np.rint(x / steps) * steps).clip(-largest, largest)
    return rounded
