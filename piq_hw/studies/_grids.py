"""The ways to round a Gaussian to 3 or 4 bits that the claims for pi compare."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from piq_hw.product_optimal import lloyd_max
from piq_hw.quantizers.nearest import quantize
from piq_hw.reference.functions import Floats

Rounding = Callable[[Floats], Floats]

_LEARNING_ROWS = 256
_MOST_ROUNDS = 200


def pi_grid(weights: Floats, k: int = 4) -> Floats:
    """Alpha is 1, and the codes are -4 to 3."""
    return quantize(weights, "piq3", alpha=1.0, k=k).dequantize()


def on_step(weights: Floats, step: float, bits: int = 3) -> Floats:
    half = 1 << bits - 1
    rounded: Floats = np.rint(weights / step).clip(-half, half - 1) * step
    return rounded


def by_peak(weights: Floats, bits: int = 3) -> Floats:
    """The proposal's uniform grid: at 3 bits, codes -3 to 4 under a quarter of the largest."""
    return -on_step(-weights, float(np.abs(weights).max()) / (1 << bits - 1), bits)


def best_step(weights: Floats, bits: int = 3) -> Floats:
    """The step at which the estimator's gradient of the squared error is zero."""
    some, step = weights[:_LEARNING_ROWS], 2.0 ** (2 - bits)
    for _ in range(_MOST_ROUNDS):
        rounded: Any = on_step(some, step, bits)
        factor = float((some * rounded).sum(dtype=float) / (rounded**2).sum(dtype=float))
        step *= factor
        if math.isclose(factor, 1, rel_tol=1e-5):
            break
    return on_step(weights, step, bits)


def on_lloyd_max(weights: Floats) -> Floats:
    return np.asarray(lloyd_max(8)(weights), np.float32)


def without_pi(weights: Floats) -> Floats:
    """A rational step, as near to pi / 4 as makes no difference."""
    return on_step(weights, 22 / 7 / 4)
