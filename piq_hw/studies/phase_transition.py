"""The best density of levels splits from one peak into two at |rho| = 1/sqrt(3)."""

from typing import TYPE_CHECKING

import numpy as np

from piq_hw.product_optimal import CRITICAL_RHO, PointDensity, density_peaks, product_quantizer
from piq_hw.studies._study import Result, Row, Settings, column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RHOS = (0.0, 0.2, 0.4, 0.5, 0.55, 0.57, 0.59, 0.62, 0.66, 0.7, 0.8, 0.9, 0.95)
_DRAWN_RHOS = (0.0, CRITICAL_RHO, 0.75, 0.95)
_LEVELS = 256


def run(settings: Settings) -> Result:
    u = np.linspace(0, 4, 4001)
    rows: list[Row] = []
    for rho in _RHOS:
        density, refined = PointDensity.gaussian(rho)(u), product_quantizer(_LEVELS, rho).levels
        closest = np.diff(refined).argmin()
        rows.append(
            {
                "rho": rho,
                "peaks": len(density_peaks(rho)),
                "predicted": density_peaks(rho)[-1],
                "density's peak": float(u[density.argmax()]),
                "closest refined levels": abs(float(refined[closest : closest + 2].mean())),
                "centre over peak": float(density[0] / density.max()),
            }
        )

    def draw(figure: "Figure") -> None:
        left, right = figure.subplots(1, 2)
        both = np.linspace(-6, 6, 601)
        for rho in _DRAWN_RHOS:
            left.plot(both, PointDensity.gaussian(rho)(both), label=f"rho = {rho:.3g}")
        left.set(xlabel="u", ylabel="density of levels")
        fine = np.linspace(0, 1, 1001)
        right.plot(fine, [density_peaks(rho)[-1] for rho in fine], label="sqrt(3 - 1/rho^2)")
        right.plot(_RHOS, column(rows, "closest refined levels"), "o", label="closest levels")
        right.axvline(CRITICAL_RHO, color="grey", linestyle=":", label="1/sqrt(3)")
        right.set(xlabel="rho", ylabel="the peak's distance from zero")
        left.legend()
        right.legend()

    caption = (
        "Where the levels are densest, in standard deviations: by the formula, in the closed-form "
        f"density, and among {_LEVELS} levels refined for the true error. Nothing here is random."
    )
    return Result(rows, draw, caption)
