"""How far each pair of a head's channels turns from one position to the next."""

import numpy as np
from numpy.typing import NDArray

from piq_hw.families.architecture import Architecture, RopeScaling
from piq_hw.reference.constants import PHASE_BITS

ROTARY = "rotary"


def rotary_steps(model: Architecture) -> NDArray[np.uint32] | None:
    """[head_width / 2], in 2^-32 of a turn. A `.piq` stores them, as `pow` varies by library."""
    if model.rope_theta is None:
        return None
    return (np.rint(np.ldexp(rotary_turns(model), PHASE_BITS)) % 2.0**PHASE_BITS).astype(np.uint32)


def rotary_turns(model: Architecture) -> NDArray[np.float64]:
    """[head_width / 2], in turns, for a model with rotary embedding."""
    assert model.rope_theta is not None
    pairs = model.head_width // 2
    turns = model.rope_theta ** (-np.arange(pairs) / pairs) / (2 * np.pi)
    return _scaled(turns, model.rope_scaling) if model.rope_scaling else turns


def _scaled(turns: NDArray[np.float64], scaling: RopeScaling) -> NDArray[np.float64]:
    slowed = turns / scaling.factor
    if scaling.rope_type == "linear":
        return slowed
    # llama3 slows the pairs that turned little in the first context, and keeps the quick ones.
    band = np.array([scaling.low_freq_factor, scaling.high_freq_factor], np.float64)
    kept = np.interp(turns * (scaling.original_max_position_embeddings or 0), band, [0, 1])
    return kept * turns + (1 - kept) * slowed
