"""The gain of each input channel, which moves size between activations and weights."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.chunks import row_chunks
from piq_hw.formats.weights import Weights

Powers = NDArray[np.float64]
"""A mean square for each channel, in any unit."""

EVEN = 0.5
"""The share of the activations under which rounding alone errs least."""

_POWER_RANGE = 1e4  # Around the median; it keeps dead channels finite and gains within float16.


def column_powers(matrices: Sequence[Weights]) -> Powers:
    """Each matrix counts alike, whatever its size."""
    powers = np.zeros(matrices[0].shape[1])
    for matrix in matrices:
        chunks = (matrix.read(rows) for rows in row_chunks(*matrix.shape))
        sums = sum((np.einsum("rc,rc->c", c, c, dtype=np.float64) for c in chunks), 0 * powers)
        powers += sums / (sums.sum() or 1)
    return powers


def channel_gains(columns: Powers, inputs: Powers, share: float) -> NDArray[np.float64]:
    """With `share` 0 the weights' columns come out equally large, and with 1 the inputs."""
    gains: NDArray[np.float64] = np.sqrt(_tame(columns) ** (1 - share) / _tame(inputs) ** share)
    return gains


def random_signs(name: str, count: int) -> NDArray[np.float64]:
    """They keep any regular pattern in a vector from meeting the Hadamard transform's own."""
    return np.random.default_rng(zlib.crc32(name.encode())).choice([-1.0, 1.0], count)


def _tame(powers: Powers) -> Powers:
    if not powers.any():
        return np.ones_like(powers)
    tamed: Powers = (powers / np.median(powers[powers > 0])).clip(1 / _POWER_RANGE, _POWER_RANGE**2)
    return tamed
