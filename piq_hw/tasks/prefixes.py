"""A decoder that runs only the tokens by which a sequence differs from the one before it."""

from collections.abc import Iterator, Sequence

import numpy as np

from piq_hw.inference.compiled import CompiledDecoder
from piq_hw.reference.functions import Floats

_HELD_POSITIONS = 64
"""Of logits, at a time."""


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


class PrefixDecoder:
    def __init__(self, decoder: CompiledDecoder) -> None:
        self._decoder = decoder
        self._held: list[int] = []
        self.tokens_run = 0

    def logits(self, tokens: Sequence[int], outputs: int = 1) -> Iterator[Floats]:
        """Those of the last `outputs` tokens of a new sequence, a few positions at a time."""
        first = len(tokens) - outputs
        kept = min(shared_length(self._held, tokens), first)
        self._decoder.rewind(kept)
        del self._held[kept:]
        for start in range(first, len(tokens), _HELD_POSITIONS):
            stop = min(start + _HELD_POSITIONS, len(tokens))
            yield self.extend(tokens[len(self._held) : stop], stop - start)

    def extend(self, tokens: Sequence[int], outputs: int = 1) -> Floats:
        logits = self._decoder.feed(np.array(tokens), outputs)
        self._held += tokens
        self.tokens_run += len(tokens)
        return logits
