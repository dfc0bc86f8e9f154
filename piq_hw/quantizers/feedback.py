"""Choose scales and codes that keep a matrix's outputs, rather than its weights.

Arrays here are [columns, rows], with the columns in the metric's order.
"""

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.catalogue import Format
from piq_hw.formats.levels import codes_near, snap
from piq_hw.quantizers.metric import PANEL, ErrorMetric, Floats
from piq_hw.quantizers.search import search_scales

_LEAST_STEP = 2.0**-20  # Of the row's largest. It keeps a block of zeros out of divisions.


def round_with_feedback(
    format: Format, weights: Floats, metric: ErrorMetric, sweeps: int
) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    """Codes [rows, columns] and scales [rows, blocks], not yet rounded to float16."""
    restore = metric.order.argsort()
    searched = search_scales(format, weights, metric.costs[restore])
    # In units of each row's largest scale, no size of weights overflows or underflows.
    units = np.abs(searched).max(axis=1, keepdims=True)
    divisors = np.where(units == 0, 1, units)
    scales, alive = _away_from_zero((searched / divisors).T), searched.T != 0
    targets = np.divide(weights, divisors, dtype=np.float32).T[metric.order]
    levels = feed_errors_back(format, targets, scales[metric.blocks], metric)
    if sweeps:
        for _ in range(sweeps):
            descend(format, targets, scales[metric.blocks], levels, metric)
        scales = refit_scales(targets, scales, levels * alive[metric.blocks], metric)
    return codes_near(format, levels)[restore].T, (scales * alive).T * units


def feed_errors_back(format: Format, targets: Floats, steps: Floats, metric: ErrorMetric) -> Floats:
    """Levels, column by column, each making up for the errors of those already rounded (GPTQ)."""
    levels, errors = np.empty_like(targets), np.empty_like(targets)
    for start, stop in _panels(len(targets)):
        wanted = targets[start:stop] + metric.feedback[start:stop, stop:] @ errors[stop:]
        for j in reversed(range(start, stop)):
            place = wanted[j - start] + metric.feedback[j, j + 1 : stop] @ errors[j + 1 : stop]
            snap(format, np.divide(place, steps[j], out=levels[j]))
            np.subtract(targets[j], levels[j] * steps[j], out=errors[j])
    return levels


def descend(
    format: Format, targets: Floats, steps: Floats, levels: Floats, metric: ErrorMetric
) -> None:
    """Give each level in turn its best value with all others fixed. The cost cannot rise."""
    errors = targets - levels * steps
    for start, stop in _panels(len(targets)):
        pulls = metric.hessian[start:stop] / metric.hessian.diagonal()[start:stop, None]
        wanted = levels[start:stop] * steps[start:stop] + pulls @ errors
        moves = np.zeros_like(wanted)
        for j in reversed(range(start, stop)):
            at = j - start
            place = wanted[at] - pulls[at, j + 1 : stop] @ moves[at + 1 :]
            best = snap(format, np.divide(place, steps[j], out=place))
            np.multiply(best - levels[j], steps[j], out=moves[at])
            levels[j] = best
        errors[start:stop] -= moves


def refit_scales(targets: Floats, scales: Floats, levels: Floats, metric: ErrorMetric) -> Floats:
    """The scales [blocks, rows] of least cost for these levels."""
    count, rows = scales.shape
    members = (metric.blocks == np.arange(count)[:, None]).astype(np.float32)
    errors = targets - levels * scales[metric.blocks]
    normal, pull = np.empty((rows, count, count)), np.empty((rows, count, 1))
    for block, chosen in enumerate(members.astype(bool)):
        weighted = metric.hessian[chosen].T @ levels[chosen]
        normal[:, block] = (members @ (weighted * levels)).T
        pull[:, block, 0] = np.einsum("cr,cr->r", weighted, errors)
    normal += 1e-6 * np.eye(count)  # A block whose levels are all zero keeps its scale.
    return scales + np.linalg.solve(normal, pull)[..., 0].T.astype(np.float32)


def _panels(columns: int) -> list[tuple[int, int]]:
    return [(max(stop - PANEL, 0), stop) for stop in range(columns, 0, -PANEL)]


def _away_from_zero(scales: NDArray[np.float64]) -> Floats:
    return np.where(np.abs(scales) < _LEAST_STEP, _LEAST_STEP, scales).astype(np.float32)
