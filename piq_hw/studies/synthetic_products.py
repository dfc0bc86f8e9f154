"""The error of a 4-bit matrix product under each quantizer, as the factors' correlation grows."""

import math
from typing import TYPE_CHECKING

import numpy as np

from piq_hw.product_optimal import baselines, compander, product_quantizer, quantized_matmul
from piq_hw.product_optimal.quantizer import Quantizer
from piq_hw.studies._study import Result, Row, Settings, where

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEVELS = 16
_RHOS = (0.0, 0.3, 0.6, 0.9)
_TERMS = (16, 256)
_TICKS = (0.6, 0.8, 1, 1.5, 2, 3)
_OUTER = 64
_VALUES = 1 << 13
"""Products are drawn until their inner lengths add up to this."""


def run(settings: Settings) -> Result:
    random = settings.random()
    fixed: dict[str, Quantizer] = {
        "Lloyd-Max": baselines.lloyd_max(_LEVELS),
        "uniform": baselines.uniform(_LEVELS),
        "mu-law": baselines.mu_law(_LEVELS),
        "A-law": baselines.a_law(_LEVELS),
        "NF4": baselines.nf4,
        "NVFP4": baselines.nvfp4,
    }
    rows: list[Row] = []
    for terms in _TERMS:
        for rho in _RHOS:
            tuned: dict[str, Quantizer] = {
                "compander": compander(_LEVELS, rho),
                "refined": product_quantizer(_LEVELS, rho),
                "refined for the sum": product_quantizer(_LEVELS, rho, terms=terms),
            }
            # Entries that meet in a product share one Gaussian, which gives them rho.
            shared = random.standard_normal((_VALUES // terms, 1, 1, terms))
            own = random.standard_normal((_VALUES // terms, 2, _OUTER, terms))
            pairs = math.sqrt(rho) * shared + math.sqrt(1 - rho) * own
            exact = pairs[:, 0] @ pairs[:, 1].mT
            errors = {}
            for name, quantizer in (tuned | fixed).items():
                found = [quantized_matmul(a, b.T, quantizer) for a, b in pairs]
                errors[name] = float(np.linalg.norm(found - exact) / np.linalg.norm(exact))
            rows.append({"terms": terms, "rho": rho, **errors})

    def draw(figure: "Figure") -> None:
        for axes, terms in zip(figure.subplots(1, 2, sharey=True), _TERMS, strict=True):
            for name in errors:
                own = [row[name] / row["Lloyd-Max"] for row in where(rows, terms=terms)]
                axes.semilogy(_RHOS, own, "o-" if name in tuned else ".--", label=name)
            axes.set_yticks(_TICKS, map(str, _TICKS))
            axes.minorticks_off()
            axes.set(title=f"sums of {terms} terms", xlabel="rho", ylabel="error over Lloyd-Max's")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")

    caption = (
        f"Relative Frobenius error of {_OUTER} x terms x {_OUTER} products of unit Gaussians, on "
        f"{_LEVELS} levels. NF4 and NVFP4 also have block scales, which take more bits."
    )
    return Result(rows, draw, caption)
