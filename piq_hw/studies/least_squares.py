"""Least squares on quantized data, with rho tuned and with rho at zero."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from piq_hw.product_optimal import (
    compander,
    lloyd_max,
    product_quantizer,
    quantized_least_squares,
)
from piq_hw.product_optimal.designs import TUNED_RHOS, Design
from piq_hw.studies._study import Result, Row, Settings, where

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BITS = (2, 3, 4, 5, 6)
_CORRELATIONS = (0.0, 0.8)
_ROWS, _COLUMNS, _TARGETS = 1024, 16, 4
_NOISE = 0.1
_PROBLEMS = 8
_METHODS: dict[str, tuple[Design, tuple[float, ...]]] = {
    "compander, rho 0": (compander, (0.0,)),
    "compander, tuned": (compander, TUNED_RHOS),
    "Lloyd-Max": (product_quantizer, (0.0,)),
    # The best of any few quantizers beats one of them. This shows by how much.
    "Lloyd-Max, scale tuned": (lambda levels, n: lloyd_max(levels).scaled(1 + n / 10), TUNED_RHOS),
    "refined, tuned": (product_quantizer, TUNED_RHOS),
}


def run(settings: Settings) -> Result:
    random = settings.random()
    rows: list[Row] = []
    for correlation in _CORRELATIONS:
        shared = random.standard_normal((_PROBLEMS, _ROWS, 1))
        own = random.standard_normal((_PROBLEMS, _ROWS, _COLUMNS))
        inputs = correlation**0.5 * shared + (1 - correlation) ** 0.5 * own
        targets = inputs @ random.standard_normal((_PROBLEMS, _COLUMNS, _TARGETS))
        targets += _NOISE * random.standard_normal(targets.shape)
        for bits in _BITS:
            figures = defaultdict(list)
            for x, y in zip(inputs, targets, strict=True):
                exact = np.linalg.lstsq(x, y)[0]
                for name, (design, rhos) in _METHODS.items():
                    found = quantized_least_squares(x, y, 1 << bits, rhos, design)
                    error = np.linalg.norm(found.solution - exact) / np.linalg.norm(exact)
                    figures[name].append(float(error))
                figures["its rho"].append(found.rho)
            means = {name: float(np.mean(values)) for name, values in figures.items()}
            rows.append({"correlation": correlation, "bits": bits, **means})

    def draw(figure: "Figure") -> None:
        for axes, correlation in zip(figure.subplots(1, 2), _CORRELATIONS, strict=True):
            for name in _METHODS:
                shares = [
                    row[name] / row["Lloyd-Max"] for row in where(rows, correlation=correlation)
                ]
                axes.plot(_BITS, shares, "o-", label=name)
            axes.set(title=f"columns correlated by {correlation}", xlabel="bits", xticks=_BITS)
            axes.set(ylabel="error of the solution, over Lloyd-Max's")
            axes.legend()

    caption = (
        f"Relative error of the solution against the unquantized one, the mean of {_PROBLEMS} "
        f"Gaussian problems of {_ROWS} x {_COLUMNS}. Tuning sees only the residual. As a control, "
        f"Lloyd-Max chooses among {len(TUNED_RHOS)} scales within 10%, as the others do among rhos."
    )
    return Result(rows, draw, caption)
