"""The measured KLs that `quality.py` is fitted to, and its error on a model that is left out."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
from scipy.optimize import least_squares

from piq_hw.cost.quality import Errors, Method, Sensitivities, gaussian_error
from piq_hw.formats.catalogue import get_format

_ANCHORS = Path(__file__).with_name("quality_anchors.csv")
_START = np.log([1, 5, 2, 2, 0.001, 1, 3])
"""Plain second order, in the order of the fields of `Sensitivities`."""
_PULL = 0.02
"""Towards the start. It settles only what the anchors leave open."""


@dataclass(frozen=True)
class Anchor:
    model: str
    errors: Errors
    cache: str
    method: Method
    kl: float

    def ratio(self, fitted: Sensitivities) -> float:
        """Measured over estimated."""
        return self.kl / fitted.kl(self.errors, self.cache, self.method)


def read_anchors() -> list[Anchor]:
    anchors = []
    for row in csv.DictReader(_ANCHORS.read_text(encoding="utf-8").splitlines()):
        blocks, head = (gaussian_error(get_format(row[key]).levels) for key in ("format", "head"))
        errors, method = Errors(blocks, head, int(row["head_width"])), cast(Method, row["method"])
        anchors.append(Anchor(row["model"], errors, row["cache"], method, float(row["kl"])))
    return anchors


def fit(anchors: Sequence[Anchor]) -> Sensitivities:
    """Each model has a factor of its own, and the result is for their geometric mean."""
    models = np.array([anchor.model for anchor in anchors])

    def residuals(logs: Any) -> Any:
        fitted = Sensitivities(*np.exp(logs))
        off = np.log([anchor.ratio(fitted) for anchor in anchors])
        groups = [off[models == name] for name in np.unique(models)]
        centre = np.mean([group.mean() for group in groups])
        return np.r_[*(group - group.mean() for group in groups), centre, _PULL * (logs - _START)]

    return Sensitivities(*(float(f"{n:.3g}") for n in np.exp(least_squares(residuals, _START).x)))


def held_out_ratios() -> dict[str, list[float]]:
    """For each model, its measured KLs over those of a fit to the other models alone."""
    anchors, ratios = read_anchors(), {}
    for model in dict.fromkeys(anchor.model for anchor in anchors):
        fitted = fit([anchor for anchor in anchors if anchor.model != model])
        ratios[model] = [anchor.ratio(fitted) for anchor in anchors if anchor.model == model]
    return ratios


if __name__ == "__main__":
    print(fit(read_anchors()))
