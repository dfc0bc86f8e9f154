"""Activations, from float32 to int8."""

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.catalogue import ACTIVATION_MAX
from piq_hw.formats.floats import round_half_away


def round_activations(x: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Vectors [..., n] as int8 codes, and the step [...] that each one's codes share.

    A vector that is not finite gets zeros and a step of NaN, which spoils all that follows.
    """
    steps = np.abs(x).max(axis=-1, keepdims=True) / np.float32(ACTIVATION_MAX)
    steps[np.isinf(steps)] = np.nan
    quotients = np.divide(x, steps, out=np.zeros(x.shape, np.float32), where=steps > 0)
    # A subnormal step is coarse enough to carry a quotient past the limit.
    codes = round_half_away(quotients).clip(-ACTIVATION_MAX, ACTIVATION_MAX)
    return codes.astype(np.int8), steps[..., 0]
