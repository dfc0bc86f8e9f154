"""Spectral distortion and phase error of the pi grid, claimed beside measured."""

import math
from typing import TYPE_CHECKING

import numpy as np

from piq_hw.evaluation.distortion import Distortion, energy
from piq_hw.formats.chunks import row_chunks
from piq_hw.studies import _grids
from piq_hw.studies._bars import claimed_beside_measured
from piq_hw.studies._study import Result, Row, Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIDE = 4096
_BOUND_DB = 10 * math.log10(2 ** (-2 * 3))
"""Shannon's, for a Gaussian at 3 bits."""
_GRIDS: dict[str, tuple[_grids.Rounding, float | None, float | None]] = {
    "uniform, by the peak": (_grids.by_peak, -18.3, 0.42),
    "pi / 4": (_grids.pi_grid, -21.7, 0.28),
    "(22/7) / 4": (_grids.without_pi, None, None),
    "Lloyd-Max": (_grids.on_lloyd_max, -22.1, 0.31),
    "alpha learned": (_grids.best_step, -23.4, 0.21),
}


def run(settings: Settings) -> Result:
    weights = settings.random().standard_normal((_SIDE, _SIDE), np.float32)
    rows: list[Row] = []
    for name, (rounding, decibels, phase) in _GRIDS.items():
        settings.progress(name, len(rows), len(_GRIDS))
        rounded, whole, spectral = rounding(weights), Distortion(), np.zeros(2)
        for part in row_chunks(*weights.shape):
            whole += Distortion.between(weights[part], rounded[part])
            # From the transforms themselves: that they agree with the weights is a finding.
            exact, found = (np.fft.fft(each[part]) for each in (weights, rounded))
            spectral += energy(np.abs(found - exact)), energy(np.abs(exact))
        rows.append(
            {
                "grid": name,
                "claimed dB": decibels,
                "measured dB": 10 * math.log10(spectral[0] / spectral[1]),
                "weights' error, dB": 20 * math.log10(whole.error),
                "claimed phase": phase,
                "measured phase": whole.phase_error,
            }
        )

    def draw(figure: "Figure") -> None:
        left, right = figure.subplots(1, 2, sharey=True)
        left.axvline(_BOUND_DB, color="grey", linestyle="--", label="bound at 3 bits", zorder=0)
        claimed_beside_measured(left, rows, "claimed dB", "measured dB", "spectral distortion, dB")
        claimed_beside_measured(right, rows, "claimed phase", "measured phase", "phase error, rad")

    caption = (
        f"The Fourier transforms of the rows of a {_SIDE} x {_SIDE} Gaussian matrix at 3 bits: the "
        "error's energy over theirs, and the mean change in phase, in radians. A learned alpha "
        f"gives the best uniform step. No code of 3 bits can pass {_BOUND_DB:.2f} dB."
    )
    return Result(rows, draw, caption)
