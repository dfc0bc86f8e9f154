"""Quantizers for the factors of a product."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from piq_hw.product_optimal.checks import (
    Doubles,
    check_levels,
    check_rho,
    check_terms,
    paired_samples,
)
from piq_hw.product_optimal.density import PointDensity
from piq_hw.product_optimal.gaussian import EVEN_NODES_RHO, product_error
from piq_hw.product_optimal.quantizer import ScalarQuantizer
from piq_hw.product_optimal.refining import refine

Design = Callable[[int, float], ScalarQuantizer]
"""From a level count and rho."""
Pair = tuple[ScalarQuantizer, ScalarQuantizer]

TUNED_RHOS = (0.0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
"""Those that tuning tries. A design does not depend on the sign."""

_FITTING_ROUNDS = 30


def compander(levels: int, rho: float) -> ScalarQuantizer:
    """For unit Gaussians, straight from the closed-form density. Best only with many levels."""
    return PointDensity.gaussian(rho).compander(levels)


def lloyd_max(levels: int) -> ScalarQuantizer:
    """The least squared error for a unit Gaussian by itself, and for independent factors."""
    return product_quantizer(levels, 0)


def product_quantizer(levels: int, rho: float, *, terms: int = 1) -> ScalarQuantizer:
    """For both factors of XY, unit Gaussians of correlation `rho`, with the least true error.

    If `terms` such products are to be summed, it weighs their bias as the sum will.
    """
    return _refined(check_levels(levels), abs(check_rho(rho)), check_terms(terms))


@lru_cache(maxsize=256)
def _refined(levels: int, rho: float, terms: int) -> ScalarQuantizer:
    starts = [compander(levels, rho), *([lloyd_max(levels)] if rho else [])]
    start = min(starts, key=lambda q: product_error(q, min(rho, EVEN_NODES_RHO), terms=terms))
    return refine([start], rho, terms)[0]


def product_quantizers(levels: int, other_levels: int, rho: float, *, terms: int = 1) -> Pair:
    """As `product_quantizer`, but each factor has its own count, and its own quantizer."""
    starts = [product_quantizer(count, rho, terms=terms) for count in (levels, other_levels)]
    first, second = refine(starts, rho, terms)
    # One factor's levels may grow as the other's shrink. Keep both near their inputs.
    factor = (_mean_square(second) / _mean_square(first)) ** 0.25
    return (
        ScalarQuantizer(first.levels * factor, first.thresholds),
        ScalarQuantizer(second.levels / factor, second.thresholds),
    )


def _mean_square(quantizer: ScalarQuantizer) -> float:
    return float(np.diff([0, *ndtr(quantizer.thresholds), 1]) @ quantizer.levels**2)


def fit_quantizers(
    x: ArrayLike, y: ArrayLike, levels: int, other_levels: int | None = None
) -> Pair:
    """For paired samples of any distribution, in their own units.

    It starts from their companders, fits each one's levels in turn, and keeps the best round.
    """
    xs, ys = paired_samples(x, y)
    first = PointDensity.from_samples(xs, ys).compander(levels)
    second = PointDensity.from_samples(ys, xs).compander(
        levels if other_levels is None else other_levels
    )
    products = xs * ys
    best, least = (first, second), np.square(products - first(xs) * second(ys)).sum()
    for _ in range(_FITTING_ROUNDS):
        first = _fit_levels(first, xs, second(ys), products)
        second = _fit_levels(second, ys, held := first(xs), products)
        rounded = second(ys)
        if (error := np.square(products - held * rounded).sum()) < least:
            best, least = (first, second), error
        # If one factor's levels grew as the other's shrank, neither's midpoints would suit it.
        ours, theirs = (xs @ held) * (rounded @ rounded), (ys @ rounded) * (held @ held)
        if min(ours, theirs) > 0:
            factor = float(ours / theirs) ** 0.5
            first, second = first.scaled(factor), second.scaled(1 / factor)
    return best


def _fit_levels(
    quantizer: ScalarQuantizer, x: Doubles, other: Doubles, products: Doubles
) -> ScalarQuantizer:
    """By least squares, given the other factor as rounded. An empty cell keeps its level."""
    codes, count = quantizer.codes(x), len(quantizer.levels)
    sums, weights = (np.bincount(codes, factor * other, count) for factor in (products, other))
    levels = np.divide(sums, weights, out=quantizer.levels.copy(), where=weights > 0)
    return ScalarQuantizer(np.sort(levels))
