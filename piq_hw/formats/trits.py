"""Weights that are already ternary, and must stay as they are."""

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.catalogue import BLOCK, Format
from piq_hw.formats.chunks import row_chunks
from piq_hw.formats.weights import Weights


def holds_trits(format: Format) -> bool:
    return not (format.mid_rise or format.codebook)


def block_peaks(weights: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each block's largest magnitude: the scale under which trits are their own codes."""
    starts = np.arange(0, weights.shape[1], BLOCK)
    return np.maximum.reduceat(np.abs(weights), starts, axis=1).astype(np.float64)


def only_trits(weights: NDArray[np.float32]) -> bool:
    """Whether each block of these rows holds only -s, 0 and s."""
    sizes = np.abs(weights)
    peaks = block_peaks(sizes).repeat(BLOCK, axis=1)[:, : sizes.shape[1]]
    return not ((sizes != 0) & (sizes != peaks)).any()


def looks_ternary(weights: Weights) -> bool:
    """Whether each block holds only -s, 0 and s, and some s is not zero."""
    any_weight = False
    for rows in (slice(0, 1), *row_chunks(*weights.shape)):  # One row rules most matrices out.
        if not only_trits(floats := weights.read(rows)):
            return False
        any_weight |= bool(floats.any())
    return any_weight
