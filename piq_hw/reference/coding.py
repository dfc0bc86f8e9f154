"""Keys and values as 4-bit or 3-bit codes, each vector with one step."""

import numpy as np

from piq_hw.formats.caches import CacheFormat
from piq_hw.reference.constants import CENTRED_POSITIONS
from piq_hw.reference.functions import Floats, lane_sum

_STEP_MASK, _HALF_A_LAST_PLACE = np.uint32(0xFFFF_0000), np.uint32(0x8000)


def code_vectors(format: CacheFormat, x: Floats) -> tuple[Floats, Floats]:
    """Vectors [..., n] as their codes' levels, and their steps [...]."""
    positive = np.array(format.levels[len(format.levels) // 2 :], np.float32)
    energy = lane_sum(x * x)
    unit = np.sqrt(energy / np.float32(x.shape[-1])) * np.float32(format.unit)
    places, sizes = np.zeros(x.shape, np.uint8), np.abs(x)
    for midpoint in (positive[1:] + positive[:-1]) / 2:
        places += sizes > unit * midpoint
    levels = np.where(x < 0, -positive[places], positive[places])
    # Least squares would shrink every vector, and attention's sums would add that bias up.
    overlap = lane_sum(x * levels)
    steps = np.divide(energy, overlap, out=np.zeros_like(energy), where=overlap != 0)[..., 0]
    return levels, ((steps.view(np.uint32) + _HALF_A_LAST_PLACE) & _STEP_MASK).view(np.float32)


def next_centre(centre: Floats, levels: Floats, steps: Floats) -> Floats:
    """The mean [..., n] of a whole run of keys, from their levels [..., 16, n] about `centre`."""
    total = np.zeros_like(centre)
    for position in range(CENTRED_POSITIONS):
        total += levels[..., position, :] * steps[..., position, None]
    return centre + total / np.float32(CENTRED_POSITIONS)


def restore_scores(scores: Floats, steps: Floats) -> None:
    """Turn products with keys' levels [heads, positions, queries] into scores, in place.

    A run's centre is the mean key of the run before, so it adds that run's mean score.
    """
    scores *= steps[..., None]
    offsets = np.zeros_like(scores[:, :1])
    for start in range(0, scores.shape[1], CENTRED_POSITIONS):
        run = scores[:, start : start + CENTRED_POSITIONS]
        run += offsets
        offsets = lane_sum(run.swapaxes(1, 2)).swapaxes(1, 2) / np.float32(CENTRED_POSITIONS)
