"""Activations, from float32 to int8."""

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.catalogue import ACTIVATION_MAX
from piq_hw.formats.floats import round_half_away


def round_activations(x: NDArray[np.float32]) -> tuple[NDArray[np.int8], np.float32]:
    """A finite vector as int8 codes and the one scale that they share."""
    scale = np.abs(x).max() / np.float32(ACTIVATION_MAX)
    if scale == 0:
        return np.zeros(x.shape, np.int8), scale
    # A subnormal scale is coarse enough to carry a quotient past the limit.
    return round_half_away(x / scale).clip(-ACTIVATION_MAX, ACTIVATION_MAX).astype(np.int8), scale
