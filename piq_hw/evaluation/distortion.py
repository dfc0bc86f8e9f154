"""How a matrix differs from its quantized copy, as numbers and as spectra."""

import math
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from piq_hw.reference.functions import Floats

_FITTING_ROUNDS = 12


@dataclass(frozen=True)
class Distortion:
    """Sums, so that those of rows and of matrices add up."""

    error_energy: float = 0.0
    energy: float = 0.0
    phase_sum: float = 0.0
    frequencies: int = 0

    @classmethod
    def between(cls, expected: Floats, found: Floats) -> Self:
        """Spectra are taken along each row."""
        phases = np.abs(np.angle(np.fft.rfft(found)) - np.angle(np.fft.rfft(expected)))
        phases = np.minimum(phases, 2 * np.pi - phases).clip(0)
        return cls(
            energy(found - expected), energy(expected), float(phases.sum(dtype=float)), phases.size
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def error(self) -> float:
        return relative_error(self.error_energy, self.energy)

    @property
    def spectral_distortion_db(self) -> float | None:
        """By Parseval's theorem, the same ratio as `error`. None where there is no error."""
        return 20 * math.log10(self.error) if self.error else None

    @property
    def phase_error(self) -> float:
        return self.phase_sum / self.frequencies


def energy(values: Floats) -> float:
    return float(np.square(values, dtype=np.float64).sum())


def relative_error(error_energy: float, signal_energy: float) -> float:
    """Any error in a signal of zeros counts as 1."""
    return math.sqrt(error_energy / (signal_energy or error_energy or 1))


def fit_channels(expected: Floats, found: Floats) -> Floats:
    """`found` with each row and column scaled to fit `expected`, by alternating least squares."""
    cross, squares = (np.multiply(found, other, dtype=np.float64) for other in (expected, found))
    tiny = np.finfo(np.float64).tiny
    columns = np.ones(found.shape[1])
    for _ in range(_FITTING_ROUNDS):
        rows = cross @ columns / (squares @ columns**2 + tiny)
        columns = rows @ cross / (rows**2 @ squares + tiny)
    fitted: Floats = (found * rows[:, None] * columns).astype(np.float32)
    return fitted
