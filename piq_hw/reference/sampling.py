"""Choosing the next token. Its sums are of integers, so they have no order and need no sort."""

from dataclasses import dataclass

import numpy as np

from piq_hw.errors import InputError
from piq_hw.reference import constants
from piq_hw.reference.functions import Floats, exp

_WORD = 1 << 32
_HOTTEST = 1e6


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.0
    """0 takes the likeliest token."""
    top_k: int = 0
    """0 sets no limit."""
    top_p: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        for name, valid, remedy in (
            ("temperature", 0 <= self.temperature <= _HOTTEST, f"0 to {_HOTTEST:,.0f}"),
            ("top_k", self.top_k >= 0, "a count, or 0 for no limit"),
            ("top_p", 0 < self.top_p <= 1, "more than 0 and at most 1"),
            ("seed", 0 <= self.seed < _WORD, f"0 to {_WORD - 1}"),
        ):
            if not valid:
                raise InputError(f"{name} is {getattr(self, name)}. Give {remedy}.")


def random_word(seed: int, index: int) -> int:
    """Word `index` of a seed's stream, from 0."""
    word = (seed + (index + 1) * constants.RANDOM_INCREMENT) % _WORD
    for shift, multiplier in zip(
        constants.RANDOM_SHIFTS, (*constants.RANDOM_MULTIPLIERS, 1), strict=True
    ):
        word = (word ^ word >> shift) * multiplier % _WORD
    return word


def sample(logits: Floats, sampling: Sampling, index: int) -> int:
    """Generated token number `index`, from finite logits [vocabulary]."""
    temperature = np.float32(sampling.temperature)
    if temperature == 0:
        return int(logits.argmax())
    with np.errstate(over="ignore"):
        shares = exp((logits - logits.max()) / temperature)
    weights = (shares * np.float32(1 << constants.SAMPLING_BITS)).astype(np.int64)
    if 0 < sampling.top_k < len(logits):
        weights[logits < np.partition(logits, -sampling.top_k)[-sampling.top_k]] = 0
    if sampling.top_p < 1:
        fraction = int(np.float32(sampling.top_p) * np.float32(1 << constants.RANDOM_BITS))
        needed = int(weights.sum()) * fraction >> constants.RANDOM_BITS
        falling = np.sort(weights)[::-1]
        weights[weights < falling[falling.cumsum().searchsorted(needed)]] = 0
    running = weights.cumsum()
    draw = random_word(sampling.seed, index) >> 32 - constants.RANDOM_BITS
    return int(running.searchsorted(int(running[-1]) * draw >> constants.RANDOM_BITS, "right"))
