"""Search each block for the signed scale with the least squared error."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.catalogue import BLOCK, Format, block_count
from piq_hw.formats.chunks import row_chunks
from piq_hw.formats.levels import snap

_REFINEMENTS = 2


def search_scales(
    format: Format, weights: NDArray[np.float32], costs: NDArray[np.float32] | None = None
) -> NDArray[np.float64]:
    """Scales [rows, blocks] for weights [rows, columns], not yet rounded to float16.

    `costs` [columns] weighs each column's squared error.
    """
    rows, columns = weights.shape
    scales = np.empty((rows, block_count(columns)))
    # Whole blocks of equal costs are searched together, so that long rows need no more calls.
    alike = columns // BLOCK if costs is None else 0
    for chunk in row_chunks(rows, alike * BLOCK) if alike else ():
        blocks = weights[chunk, : alike * BLOCK].reshape(-1, BLOCK)
        scales[chunk, :alike] = _search(format, blocks, None).reshape(-1, alike)
    for chunk in row_chunks(rows, BLOCK):
        for index in range(alike, scales.shape[1]):
            block = slice(index * BLOCK, (index + 1) * BLOCK)
            shares = None if costs is None else costs[block] / costs[block].min()
            scales[chunk, index] = _search(format, weights[chunk, block], shares)
    return scales


@cache
def _peak_levels(format: Format) -> list[float]:
    """Where on the grid to try a block's largest weight; past the end, it is clipped."""
    # A coarse grid gains by clipping the tails. A fine one does not, but among nearby scales
    # some happen to round better.
    fine = format.code_max > 15
    beyond = (0, -0.5, -1, -1.5, 0.5, 1) if fine else (0, -0.5, 0.5, 1, 1.5, 2, 2.75)
    grid = format.levels
    ends = (grid[-1],) if grid == tuple(-level for level in grid[::-1]) else (grid[0], grid[-1])
    return [end + math.copysign(format.mean_step, end) * extra for end in ends for extra in beyond]


def _search(
    format: Format, blocks: NDArray[np.float32], costs: NDArray[np.float32] | None
) -> NDArray[np.float64]:
    peaks = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=1)[:, None], axis=1)
    # With each peak at +1, one number is a candidate for all blocks, and nothing overflows.
    unit = blocks / np.where(peaks == 0, np.float32(1), peaks)
    levels = np.empty_like(unit)
    least_error = np.full(len(unit), np.inf)
    best = np.ones(len(unit))
    energy = np.vecdot(unit, unit if costs is None else unit * costs).astype(np.float64)

    def attempt(peak_level: np.float32 | NDArray[np.float32]) -> None:
        snap(format, np.multiply(unit, peak_level, out=levels))
        weighted = levels if costs is None else levels * costs
        overlap = np.vecdot(unit, weighted).astype(np.float64)
        fitted = overlap / np.maximum(np.vecdot(levels, weighted), 0.25)  # least squares
        error = energy - fitted * overlap
        better = (error < least_error) & (fitted != 0)
        np.copyto(least_error, error, where=better)
        np.copyto(best, fitted, where=better)

    for peak_level in _peak_levels(format):
        attempt(np.float32(peak_level))
    for _ in range(_REFINEMENTS):
        attempt((1 / best).astype(np.float32)[:, None])
    scales: NDArray[np.float64] = best * peaks[:, 0]
    return scales
