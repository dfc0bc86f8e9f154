"""Matrix products and least squares on quantized data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from piq_hw.errors import InputError
from piq_hw.product_optimal.checks import Doubles, finite
from piq_hw.product_optimal.designs import TUNED_RHOS, Design, product_quantizer
from piq_hw.product_optimal.quantizer import Quantizer


def quantized_matmul(
    a: ArrayLike, b: ArrayLike, quantizer: Quantizer, other: Quantizer | None = None
) -> Doubles:
    """`a @ b`, after rounding the rows of `a`, and the columns of `b` by `other` or likewise."""
    left, right = finite("a", a, (1, 2)), finite("b", b, (1, 2))
    if left.shape[-1] != len(right):
        raise InputError(f"a has {left.shape[-1]} columns, but b has {len(right)} rows.")
    return quantizer(left) @ (other or quantizer)(right.T).T


@dataclass(frozen=True, eq=False)
class LeastSquares:
    solution: Doubles
    rho: float
    residual: float
    """The norm of `x @ solution - y`, on the data as given."""


def quantized_least_squares(
    x: ArrayLike,
    y: ArrayLike,
    levels: int,
    rhos: Sequence[float] = TUNED_RHOS,
    design: Design = product_quantizer,
) -> LeastSquares:
    """Solve `x @ w = y` from rounded columns, with the one of `rhos` that leaves least residual."""
    inputs, targets = finite("x", x, (2,)), finite("y", y, (1, 2))
    if len(inputs) != len(targets):
        raise InputError(f"x has {len(inputs)} rows, but y has {len(targets)}.")
    if not len(rhos):
        raise InputError("rhos is empty. Give one or more to try.")

    def solve(rho: float) -> LeastSquares:
        rounding = design(levels, rho).by_rms
        solution = np.linalg.lstsq(rounding(inputs.T).T, rounding(targets.T).T)[0].astype(
            np.float64
        )
        return LeastSquares(solution, rho, float(np.linalg.norm(inputs @ solution - targets)))

    return min(map(solve, rhos), key=lambda solved: solved.residual)
