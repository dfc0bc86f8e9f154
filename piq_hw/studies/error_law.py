"""A product's error falls as K^-2 in the number of levels, with the predicted constant."""

from typing import TYPE_CHECKING

import numpy as np

from piq_hw.product_optimal import (
    compander,
    lloyd_max,
    predicted_error,
    product_error,
    product_quantizer,
)
from piq_hw.studies._study import Result, Row, Settings, column, where

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEVELS = (4, 8, 16, 32, 64, 128, 256)
_RHOS = (0.0, 0.6, 0.9)
_SAMPLES = 200_000


def run(settings: Settings) -> Result:
    x, noise = settings.random().standard_normal((2, _SAMPLES))
    rows: list[Row] = []
    for rho in _RHOS:
        y = rho * x + (1 - rho**2) ** 0.5 * noise
        for levels in _LEVELS:
            plain = compander(levels, rho)
            rows.append(
                {
                    "rho": rho,
                    "levels": levels,
                    "predicted": predicted_error(levels, rho),
                    "compander": product_error(plain, rho),
                    "compander, sampled": float(np.mean((x * y - plain(x) * plain(y)) ** 2)),
                    "Lloyd-Max": product_error(lloyd_max(levels), rho),
                    "refined": product_error(product_quantizer(levels, rho), rho),
                }
            )

    def draw(figure: "Figure") -> None:
        for axes, rho in zip(figure.subplots(1, len(_RHOS), sharey=True), _RHOS, strict=True):
            for name, style in (
                ("predicted", "k--"),
                ("compander", "o-"),
                ("Lloyd-Max", "s-"),
                ("refined", "^-"),
            ):
                scaled = np.square(_LEVELS) * column(where(rows, rho=rho), name)
                axes.semilogx(_LEVELS, scaled, style, label=name, base=2)
            axes.set(title=f"rho = {rho}", xlabel="levels, K")
        figure.axes[0].set_ylabel("mean squared error x K^2")
        figure.axes[0].legend()

    caption = (
        "Mean squared error of one product of unit Gaussians, by integration, and for the "
        f"compander also on {_SAMPLES:,} samples."
    )
    return Result(rows, draw, caption)
