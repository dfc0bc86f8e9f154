"""The squared error of steps of pi / k on a Gaussian, claimed beside measured."""

import math
from typing import TYPE_CHECKING

import numpy as np

from piq_hw.reference.functions import Floats
from piq_hw.studies._grids import best_step, on_lloyd_max, on_step, pi_grid
from piq_hw.studies._study import Result, Row, Settings, column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHAPE = (1024, 1024)
# For each k: the error, and its ratios to that of a uniform grid and of Lloyd-Max.
_CLAIMS = {
    2: (0.206, 1.02, 1.15),
    3: (0.091, 0.97, 1.08),
    4: (0.051, 0.95, 1.04),
    6: (0.023, 0.96, 1.03),
    8: (0.013, 0.97, 1.02),
}


def run(settings: Settings) -> Result:
    weights = settings.random().standard_normal(_SHAPE, np.float32)

    def error(rounded: Floats) -> float:
        return float(np.square(rounded - weights).mean(dtype=float))

    uniform, lloyd_max = error(best_step(weights)), error(on_lloyd_max(weights))
    rows: list[Row] = []
    for k, claims in _CLAIMS.items():
        step, measured = math.pi / k, error(pi_grid(weights, k))
        rows.append(
            {
                "k": k,
                "step": step,
                "step^2/12": step**2 / 12,
                "claimed": claims[0],
                "measured": measured,
                "claimed / uniform": claims[1],
                "measured / uniform": measured / uniform,
                "claimed / Lloyd-Max": claims[2],
                "measured / Lloyd-Max": measured / lloyd_max,
            }
        )

    def draw(figure: "Figure") -> None:
        axes, steps = figure.subplots(), np.linspace(0.35, 1.65, 53)
        errors = [error(on_step(weights, step)) for step in steps.tolist()]
        axes.plot(steps, errors, "C1-", label="measured, at any step")
        axes.plot(steps, steps**2 / 12, "C0:", label="step^2 / 12, which ignores clipping")
        for name, style in (("claimed", "C0s"), ("measured", "C1o")):
            axes.plot(column(rows, "step"), column(rows, name), style, label=f"{name}, at pi / k")
        axes.axhline(lloyd_max, color="grey", linestyle="--", label="Lloyd-Max")
        axes.set(xlabel="step", ylabel="mean squared error", ylim=0)
        axes.legend()

    caption = (
        f"Mean squared error of {weights.size:,} unit Gaussians on codes -4 to 3. The ratios are "
        f"to the best uniform step on those codes ({uniform:.4f}) and to Lloyd-Max's eight levels "
        f"({lloyd_max:.4f})."
    )
    return Result(rows, draw, caption)
