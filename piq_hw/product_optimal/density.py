"""Where levels should lie when there are many, and the error that they then leave.

To quantize X for the product XY, put levels at the density (f w)^(1/3), where f is the density of X
and w(x) = E[Y^2 | X = x]. With I its integral, K levels add I^3 / (12 K^2) to the squared error.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from piq_hw.errors import InputError
from piq_hw.product_optimal.checks import (
    MAX_LEVELS,
    Doubles,
    check_count,
    check_levels,
    check_rho,
    finite,
    paired_samples,
)
from piq_hw.product_optimal.quantizer import ScalarQuantizer

CRITICAL_RHO = 1 / math.sqrt(3)
"""Beyond it, the Gaussian density has two peaks."""

_BINS = 1 << 14
_GAUSSIAN_REACH = 14.0  # exp(-u^2 / 6) is below 1e-14 there.


class PointDensity:
    """(f w)^(1/3), taken as constant in each of many bins. Calls give it with an integral of 1."""

    integral: float

    def __init__(self, edges: Doubles, heights: Doubles) -> None:
        masses = np.cumsum(heights * np.diff(edges))
        self.integral = float(masses[-1])
        if not self.integral > 0:
            raise InputError(
                "density times weight is zero everywhere. Give a range where it is not."
            )
        self._edges, self._heights = edges, np.pad(heights / self.integral, 1)
        self._shares = np.concatenate([[0], masses / self.integral])

    @classmethod
    def of(
        cls,
        density: Callable[[Doubles], ArrayLike],
        low: float,
        high: float,
        weight: Callable[[Doubles], ArrayLike] = np.ones_like,
    ) -> "PointDensity":
        """For X between `low` and `high`, from f and w. Both take and give arrays."""
        if not -math.inf < low < high < math.inf:
            raise InputError(f"the range is {low} to {high}. Give finite ends, the lower first.")
        edges = np.linspace(low, high, _BINS + 1)
        centres = (edges[1:] + edges[:-1]) / 2
        f, w = finite("the density", density(centres)), finite("the weight", weight(centres))
        if any(values.shape not in ((), centres.shape) or values.min() < 0 for values in (f, w)):
            raise InputError("density and weight must each give one number of 0 or more a point.")
        return cls(edges, np.broadcast_to(np.cbrt(f * w), centres.shape))

    @classmethod
    def gaussian(cls, rho: float) -> "PointDensity":
        """The closed form, for unit Gaussians: exp(-u^2 / 6) (1 - rho^2 + rho^2 u^2)^(1/3)."""
        square = check_rho(rho) ** 2
        return cls.of(
            normal_density, -_GAUSSIAN_REACH, _GAUSSIAN_REACH, lambda u: 1 - square + square * u * u
        )

    @classmethod
    def from_samples(cls, x: ArrayLike, y: ArrayLike) -> "PointDensity":
        """For X. A histogram of x, in which each sample counts y^2, estimates f w."""
        first, second = paired_samples(x, y)
        count = len(first)
        # Bins that would be even for a Gaussian follow any tails, and are seldom empty.
        scores = np.linspace(1, -1, math.ceil(2 * count ** (1 / 3))) * ndtri(1 / count)
        edges = np.unique(np.quantile(first, [0, *ndtr(scores), 1]))
        masses = np.histogram(first, edges, weights=second * second / count)[0].clip(min=0)
        return cls(edges, np.cbrt(masses / np.diff(edges)))

    def __call__(self, x: ArrayLike) -> Doubles:
        return self._heights[self._edges.searchsorted(finite("x", x))]

    def compander(self, levels: int) -> ScalarQuantizer:
        """Cells of equal share, each with its level at the middle of that share."""
        halves = 2 * check_levels(levels)
        points = np.interp(np.arange(1, halves) / halves, self._shares, self._edges)
        return ScalarQuantizer(points[::2], points[1::2])

    def error(self, levels: int) -> float:
        """What this factor adds to a product's mean squared error, in the limit of many levels."""
        return self.integral**3 / (12 * check_levels(levels) ** 2)


def normal_density(u: Doubles) -> Doubles:
    return np.exp(-u * u / 2) / math.sqrt(2 * math.pi)


def predicted_error(levels: int, rho: float, other_levels: int | None = None) -> float:
    """Of one product of unit Gaussians. The second factor has `levels` too, unless told."""
    density = PointDensity.gaussian(rho)
    return density.error(levels) + density.error(levels if other_levels is None else other_levels)


def split_levels(first: PointDensity, second: PointDensity, bits: int) -> tuple[int, int]:
    """The level counts of least predicted error whose product is at most 2^bits."""
    cells = 1 << check_count("bits", bits, 2, 2 * (MAX_LEVELS.bit_length() - 1))
    counts = range(2, min(cells // 2, MAX_LEVELS) + 1)
    pairs = ((count, min(cells // count, MAX_LEVELS)) for count in counts)
    return min(pairs, key=lambda pair: first.error(pair[0]) + second.error(pair[1]))


def density_peaks(rho: float) -> tuple[float, ...]:
    """Where the Gaussian closed form is highest."""
    if abs(check_rho(rho)) <= CRITICAL_RHO:
        return (0.0,)
    peak = math.sqrt(max(3 - 1 / rho**2, 0))
    return (-peak, peak)
