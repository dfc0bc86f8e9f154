"""The true error of a quantized product of unit Gaussians.

Factors of correlation rho are sqrt(|rho|) Z, or its negative, plus noises of their own. Given Z
they are independent, and each one's moments in a cell have a closed form. That leaves one integral
of a smooth function of Z.
"""

import math

import numpy as np
from scipy.special import ndtr

from piq_hw.formats.chunks import row_chunks
from piq_hw.product_optimal.checks import Doubles, check_rho, check_terms
from piq_hw.product_optimal.density import normal_density
from piq_hw.product_optimal.quantizer import ScalarQuantizer

EVEN_NODES_RHO = 0.9999
"""Up to it, evenly spaced values of Z are few enough."""
POWERS = np.array([1, 2, 1])
"""Of the level, in the three moments that the error needs: E[X Q], E[Q^2] and E[Q]."""

_REACH = 9.0
_NODE_SPACING = 0.6  # In widths of the integrand's features. It leaves an error below 1e-12.
_LEAST_NOISE = 1e-12


def product_error(
    quantizer: ScalarQuantizer, rho: float, other: ScalarQuantizer | None = None, *, terms: int = 1
) -> float:
    """The mean squared error of XY, by integration. `quantizer` rounds Y too, without `other`.

    For a sum of `terms` independent products, it is that of the sum over `terms`.
    """
    size, pair = abs(check_rho(rho)), (quantizer, other or quantizer)
    if size <= EVEN_NODES_RHO:
        means, weights = even_nodes(size)
    else:
        means, weights = _nodes_about(np.concatenate([each.thresholds for each in pair]), size)
    crossed = np.zeros(len(POWERS))
    for some in row_chunks(len(means), max(len(each.levels) for each in pair)):
        first = _moments(pair[0], means[some], size)
        second = _moments(pair[1], means[some] * math.copysign(1, rho), size)
        crossed += (first * second) @ weights[some]
    return error_from(crossed, rho, check_terms(terms))


def error_from(crossed: Doubles, rho: float, terms: int) -> float:
    """`crossed` is E[X Qx Y Qy], E[Qx^2 Qy^2] and E[Qx Qy]. In a sum, the terms' biases add up."""
    single = 1 + 2 * rho**2 - 2 * crossed[0] + crossed[1]
    return float(single + (terms - 1) * (rho - crossed[2]) ** 2)


def even_nodes(rho: float) -> tuple[Doubles, Doubles]:
    """Values of a factor's mean, even about zero, and their weights. `rho` is not negative."""
    spacing = _NODE_SPACING * math.sqrt((1 - rho) / (1 + rho)) * math.sqrt(2)
    count = math.ceil(_REACH / spacing)
    z = np.arange(-count, count + 1, dtype=np.float64) * spacing
    return z * math.sqrt(rho), normal_density(z) * spacing


def noise_of(rho: float) -> float:
    return max(math.sqrt(1 - rho), _LEAST_NOISE)


def cell_integrals(edges: Doubles, means: Doubles, noise: float) -> Doubles:
    """[3, means, cells]: what multiplies each level's power in each moment."""
    scores = (edges - means[:, None]) / noise
    shares = np.diff(ndtr(scores))
    return np.stack(
        [means[:, None] * shares - noise * np.diff(normal_density(scores)), shares, shares]
    )


def _moments(quantizer: ScalarQuantizer, means: Doubles, rho: float) -> Doubles:
    edges = np.array([-np.inf, *quantizer.thresholds, np.inf])
    powers = quantizer.levels ** POWERS[:, None]
    moments: Doubles = np.vecdot(cell_integrals(edges, means, noise_of(rho)), powers[:, None])
    return moments


def _nodes_about(thresholds: Doubles, rho: float) -> tuple[Doubles, Doubles]:
    """Gauss-Legendre panels that close in on the thresholds, where the integrand is then steep."""
    near = np.add.outer([thresholds, -thresholds], noise_of(rho) * np.array([-6, -2, 0, 2, 6]))
    ends = np.unique([*np.linspace(-_REACH, _REACH, 37), *near.round(12).ravel() / math.sqrt(rho)])
    points, weights = np.polynomial.legendre.leggauss(8)
    halves = np.diff(ends)[:, None] / 2
    z = (ends[:-1, None] + halves * (points + 1)).ravel()
    return z * math.sqrt(rho), normal_density(z) * (halves * weights).ravel()
