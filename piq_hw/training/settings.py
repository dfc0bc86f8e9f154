"""The options of a training run."""

import math
from dataclasses import dataclass
from typing import Literal

from piq_hw.errors import InputError
from piq_hw.formats.catalogue import K_RANGE

K = int | Literal["auto"] | None

MAX_TOKENS = 1 << 24
MAX_EPOCHS = 1000


@dataclass(frozen=True)
class Settings:
    tokens: int = 65_536
    block_epochs: int = 1
    epochs: int = 1
    learning_rate: float = 1.0
    """A factor on the built-in rates."""
    k: K = None
    """Start again from the plain formula, with this k or with the best for each matrix."""
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.tokens <= MAX_TOKENS:
            raise InputError(f"tokens is {self.tokens:,}. Give 1 to {MAX_TOKENS:,}.")
        for name in ("block_epochs", "epochs"):
            if not 0 <= getattr(self, name) <= MAX_EPOCHS:
                raise InputError(f"{name} is {getattr(self, name)}. Give 0 to {MAX_EPOCHS:,}.")
        if not 0 < self.learning_rate < math.inf:
            raise InputError(f"the learning rate is {self.learning_rate}. Give a positive factor.")
        if self.k not in (None, "auto", *K_RANGE):
            raise InputError(f"k is {self.k!r}. Give auto, or {K_RANGE[0]} to {K_RANGE[-1]}.")
        if not 0 <= self.seed < 1 << 32:
            raise InputError(f"the seed is {self.seed}. Give 0 to {(1 << 32) - 1}.")
