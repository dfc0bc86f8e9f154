"""A guess at a quantized model's KL divergence, from its formats alone.

To second order, the KL grows with the squared error of what is rounded, and the errors of the
blocks, the head and the cache add up. Each is a format's error on a Gaussian, which the Hadamard
transform makes of any weights, times a sensitivity. A power a little above 1 stands for the
higher orders.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from piq_hw.families.architecture import Architecture
from piq_hw.formats.caches import get_cache_format
from piq_hw.formats.catalogue import get_format
from piq_hw.formats.trits import holds_trits
from piq_hw.piqfile.layout import StoredTensor

Method = Literal["sampled", "calibrated", "fast"]
"""How `quantize` is run: with no options, with `--calibrate`, or with `--fast`."""

OFF_BY = 3.5
"""The factor within which the estimate holds for a model that the fit has not seen."""

_USUAL_HEAD_WIDTH = 64
_PEAKS = np.linspace(0.8, 4.4, 73)
"""Places to try for the largest level, in standard deviations."""
_erf = np.frompyfunc(math.erf, 1, 1)


@dataclass(frozen=True)
class Errors:
    """Squared errors of a model's weights, over their variance."""

    blocks: float
    head: float
    head_width: int


@dataclass(frozen=True)
class Sensitivities:
    power: float
    blocks: float
    head: float
    cache: float
    """At the usual width of a head. A narrower one has fewer errors to average."""
    activations: float
    """The KL that their 8 bits cost."""
    calibrated: float
    """Like `fast`, a factor on `blocks`."""
    fast: float

    def kl(self, errors: Errors, cache: str, method: Method) -> float:
        factor = 1 if method == "sampled" else getattr(self, method)
        terms = (
            (factor * self.blocks, errors.blocks),
            (self.head, errors.head),
            (self.cache * _USUAL_HEAD_WIDTH / errors.head_width, _cache_error(cache)),
        )
        return self.activations + sum(weight * math.pow(e, self.power) for weight, e in terms)


# `python -m piq_hw.cost.quality_fit` prints these, and a test holds them to it.
FITTED = Sensitivities(
    power=1.2, blocks=9.94, head=3.01, cache=6.55, activations=0.000552, calibrated=0.634, fast=3.32
)


def weight_errors(tensors: Sequence[StoredTensor], model: Architecture) -> Errors:
    sizes = Counter((t.spec.role, t.format, t.spec.shape) for t in tensors if t.format)
    squares, weights = {"block": 0.0, "head": 0.0}, Counter[str]()
    for (role, format, shape), count in sizes.items():
        kept = role == "block" and model.family == "bitnet" and holds_trits(format)
        if role in squares:
            squares[role] += 0 if kept else count * math.prod(shape) * gaussian_error(format.levels)
            weights[role] += count * math.prod(shape)
    blocks, head = (squares[role] / weights[role] for role in squares)
    return Errors(blocks, head, model.head_width)


@cache
def gaussian_error(levels: tuple[float, ...]) -> float:
    """The mean squared error of a unit Gaussian on these rising levels, at their best scale."""
    points = np.outer(_PEAKS, levels) / max(map(abs, levels))
    edges = (points[:, 1:] + points[:, :-1]) / 2
    below = (1 + _erf(edges / math.sqrt(2)).astype(float)) / 2
    density = np.exp(-(edges**2) / 2) / math.sqrt(2 * math.pi)
    mass = np.diff(below, prepend=0, append=1)
    moment = -np.diff(density, prepend=0, append=0)
    return float((1 + (points * (points * mass - 2 * moment)).sum(axis=1)).min())


@cache
def _cache_error(name: str) -> float:
    format = get_cache_format(name)
    if not format.step_bytes:
        return 0.0
    return gaussian_error(format.levels or get_format("piq8").levels)
