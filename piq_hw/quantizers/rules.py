"""The rule that picks a matrix's scales: a search, BitNet's absmean, or the plain formula."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from piq_hw.errors import InputError, unknown_name
from piq_hw.formats.catalogue import CONSTANTS, K_RANGE, Format
from piq_hw.formats.chunks import row_chunks
from piq_hw.formats.floats import real_array
from piq_hw.formats.trits import block_peaks
from piq_hw.formats.weights import Weights
from piq_hw.quantizers.search import search_scales

ScaleRule = Callable[[slice], NDArray[np.float64]]
"""From a range of rows to their scales, in a shape that broadcasts to [rows, blocks]."""

_STATISTICS = ("row", "tensor", "absmean")
_ALPHA_LIMITS = (1e-30, 1e30)


@dataclass(frozen=True)
class ScaleOptions:
    """Any of `alpha`, `k` and `constant` selects the plain formula: alpha x constant / k."""

    alpha: ArrayLike | None = None
    """A number, one for each row, or a statistic: "row", "tensor" or "absmean"."""
    k: int | None = None
    constant: str | None = None
    search: bool = False
    """Search even in a format that by default does not."""

    def __post_init__(self) -> None:
        if self.search and self.asks_for_formula:
            raise InputError("a search has no use for alpha, k or a constant. Drop it or them.")
        if self.k is not None and self.k not in K_RANGE:
            raise InputError(f"k is {self.k!r}. Give an integer, {K_RANGE[0]} to {K_RANGE[-1]}.")
        if self.constant is not None and str(self.constant).lower() not in CONSTANTS:
            raise unknown_name("constant", str(self.constant), CONSTANTS)
        if isinstance(self.alpha, str):
            if self.alpha not in _STATISTICS:
                raise unknown_name("alpha", self.alpha, (*_STATISTICS, "a number"))
        elif self.alpha is not None:
            alpha, (low, high) = real_array("alpha", self.alpha).astype(np.float64), _ALPHA_LIMITS
            if not ((alpha >= low) & (alpha <= high)).all():
                raise InputError(f"alpha must be positive, from {low:g} to {high:g}.")

    @property
    def asks_for_formula(self) -> bool:
        return any(option is not None for option in (self.alpha, self.k, self.constant))


def scale_rule(weights: Weights, format: Format, options: ScaleOptions) -> ScaleRule:
    if weights.ternary:
        return lambda rows: block_peaks(weights.read(rows))
    method = "plain" if options.asks_for_formula else format.method
    if options.search or method == "searched":
        return lambda rows: search_scales(format, weights.read(rows))
    factor = 1.0
    if method == "plain":
        factor = CONSTANTS[(options.constant or "pi").lower()] / (options.k or format.default_k)
        factor /= format.mean_step
    default_alpha = "absmean" if format.is_ternary else "row"
    alpha = default_alpha if options.alpha is None else options.alpha
    if isinstance(alpha, str):
        if alpha == "row":
            return lambda rows: _row_deviations(weights.read(rows)) * factor
        alpha = _mean(weights, np.abs) if alpha == "absmean" else _tensor_deviation(weights)
    alphas = _one_for_each_row(weights, np.asarray(alpha, np.float64))
    return lambda rows: alphas[rows] * factor


def _one_for_each_row(weights: Weights, alpha: NDArray[np.float64]) -> NDArray[np.float64]:
    rows = weights.shape[0]
    if alpha.shape not in ((), (1,), (rows,), (rows, 1)):
        raise InputError(
            f"alpha has shape {alpha.shape}, and {weights.name} has {rows} rows. "
            "Give one alpha, or one for each row."
        )
    return np.broadcast_to(alpha.reshape(-1, 1), (rows, 1))


def _row_deviations(weights: NDArray[np.float32]) -> NDArray[np.float64]:
    deviations = weights.std(axis=1, dtype=np.float64, keepdims=True)
    # Equal weights have no deviation, and would all become zero.
    return np.where(deviations == 0, np.abs(weights[:, :1]), deviations)


def _tensor_deviation(weights: Weights) -> float:
    mean = _mean(weights, lambda values: values)
    return math.sqrt(_mean(weights, lambda values: (values - mean) ** 2)) or abs(mean)


def _mean(weights: Weights, of: Callable[[NDArray[np.float64]], NDArray[np.float64]]) -> float:
    chunks = (weights.read(chunk).astype(np.float64) for chunk in row_chunks(*weights.shape))
    return math.fsum(of(chunk).sum() for chunk in chunks) / math.prod(weights.shape)
