"""The error in attention scores under the pi grid, claimed beside measured."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from piq_hw.reference.functions import Floats
from piq_hw.studies import _grids
from piq_hw.studies._bars import claimed_beside_measured
from piq_hw.studies._study import Result, Row, Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TOKENS, _WIDTH, _HEADS = 256, 512, 8
_BASELINE = "uniform, by the peak"
_GRIDS: dict[str, tuple[_grids.Rounding, float | None]] = {
    _BASELINE: (_grids.by_peak, 0.073),
    "pi / 4": (_grids.pi_grid, 0.052),
    "(22/7) / 4": (_grids.without_pi, None),
    "uniform, best step": (_grids.best_step, None),
    "4 bits, by the peak": (partial(_grids.by_peak, bits=4), 0.031),
    "4 bits, best step": (partial(_grids.best_step, bits=4), None),
}


def run(settings: Settings) -> Result:
    random = settings.random()
    x = random.standard_normal((_TOKENS, _WIDTH), np.float32) * _WIDTH**-0.5
    projections = random.standard_normal((2, _WIDTH, _WIDTH), np.float32)

    def scores(rounding: _grids.Rounding) -> Floats:
        queries, keys = (
            (x @ rounding(weights).T).reshape(_TOKENS, _HEADS, -1).swapaxes(0, 1)
            for weights in projections
        )
        return np.asarray(softmax(queries @ keys.mT * (_WIDTH // _HEADS) ** -0.5, axis=-1))

    exact = scores(lambda weights: weights)
    errors = {
        name: float(np.abs(scores(rounding) - exact).sum(axis=-1).mean())
        for name, (rounding, _) in _GRIDS.items()
    }
    claims = {name: claim for name, (_, claim) in _GRIDS.items() if claim}
    rows: list[Row] = [
        {
            "grid": name,
            "claimed": claims.get(name),
            "measured": error,
            "claimed ratio": claims[name] / claims[_BASELINE] if name in claims else None,
            "measured ratio": error / errors[_BASELINE],
        }
        for name, error in errors.items()
    ]

    def draw(figure: "Figure") -> None:
        left, right = figure.subplots(1, 2, sharey=True)
        claimed_beside_measured(left, rows, "claimed", "measured", "L1 error of a query's scores")
        claimed_beside_measured(right, rows, "claimed ratio", "measured ratio", "over the first")

    caption = (
        "The mean L1 distance between a query's softmaxes, with the query and key weights at 3 "
        f"bits unless stated: {_HEADS} heads, {_TOKENS} tokens of width {_WIDTH}, all Gaussian, "
        "and logits of unit variance. The claim states no shapes or scale, so compare the ratios "
        "to the first row."
    )
    return Result(rows, draw, caption)
