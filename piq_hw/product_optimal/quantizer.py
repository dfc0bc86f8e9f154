"""A scalar quantizer."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from piq_hw.errors import InputError
from piq_hw.product_optimal.checks import Doubles, check_levels, finite

Quantizer = Callable[[ArrayLike], Doubles]
"""Rounds an array. One that has scales takes them along the last axis."""

_INT8_MAX = 127


class ScalarQuantizer:
    """Rising levels, and the thresholds between them, which are the midpoints unless given."""

    levels: Doubles
    thresholds: Doubles

    def __init__(self, levels: ArrayLike, thresholds: ArrayLike | None = None) -> None:
        self.levels = finite("levels", levels, (1,)).copy()
        check_levels(len(self.levels))
        midpoints = (self.levels[1:] + self.levels[:-1]) / 2
        given = midpoints if thresholds is None else thresholds
        self.thresholds = finite("thresholds", given, (1,)).copy()
        if len(self.thresholds) != len(midpoints):
            raise InputError(f"{len(self.levels)} levels take {len(midpoints)} thresholds.")
        for values in (self.levels, self.thresholds):
            if (np.diff(values) < 0).any():
                raise InputError("levels and thresholds must rise. Sort them.")
            values.flags.writeable = False  # Designs are cached and shared.

    def __call__(self, x: ArrayLike) -> Doubles:
        return self.levels[self.codes(x)]

    def codes(self, x: ArrayLike) -> NDArray[np.intp]:
        """Places in `levels`. A number on a threshold goes up."""
        return self.thresholds.searchsorted(finite("x", x), side="right")

    def by_rms(self, x: ArrayLike) -> Doubles:
        """Round each vector along the last axis in units of its own root mean square."""
        vectors = np.atleast_1d(finite("x", x))
        scales = np.sqrt(np.mean(vectors * vectors, axis=-1, keepdims=True))
        rounded: Doubles = self(in_units(vectors, scales)) * scales
        return rounded

    def by_peak(self, x: ArrayLike) -> Doubles:
        """Likewise, in the unit that puts its largest magnitude on the outermost level."""
        vectors = np.atleast_1d(finite("x", x))
        scales = np.abs(vectors).max(axis=-1, keepdims=True, initial=0) / np.abs(self.levels).max()
        rounded: Doubles = self(in_units(vectors, scales)) * scales
        return rounded

    def scaled(self, factor: float) -> "ScalarQuantizer":
        """For numbers `factor` times as large."""
        return ScalarQuantizer(self.levels * factor, self.thresholds * factor)

    def codebook(self) -> tuple[int, ...]:
        """The levels in 127ths of the largest, as a weight format holds them."""
        return tuple(round(level * _INT8_MAX) for level in self.levels / np.abs(self.levels).max())

    def __repr__(self) -> str:
        return f"ScalarQuantizer({np.array2string(self.levels, precision=4, threshold=16)})"


def in_units(x: Doubles, scales: Doubles) -> Doubles:
    """`x / scales`, and zero under a scale of zero."""
    return np.divide(x, scales, out=np.zeros_like(x), where=scales > 0)
