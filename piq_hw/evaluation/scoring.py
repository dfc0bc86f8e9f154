"""Perplexity, KL divergence and agreement of the top token.

To score several variants of a model, make one `Baseline` and pass it to each call of `score`:

    baseline = Baseline(float_transformer(checkpoint), read_chunks(path, codec, chunks=4))
    variant = replace(baseline.model, weights=...)      # and arithmetic=DEVICE, for exact bits
    score(TransformerDecoder(variant, context=512), baseline).kl
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from piq_hw.checkpoints.checkpoint import Checkpoint
from piq_hw.errors import InputError
from piq_hw.evaluation.chunks import scored_positions
from piq_hw.formats.chunks import row_chunks
from piq_hw.inference.decoder import Decoder, finite_logits
from piq_hw.inference.transformer import Tokens, Transformer
from piq_hw.reference.functions import Floats

Progress = Callable[[str, int, int], None]

_GROUP_TOKENS = 8192
_LARGEST_LOSS = 700.0  # exp overflows float64 soon after.


@dataclass(frozen=True)
class Scores:
    perplexity: float
    float_perplexity: float
    kl: float
    """The mean of KL(float || quantized), in nats."""
    kl_standard_error: float | None
    """From the spread between chunks, so None for one."""
    kl_by_chunk: list[float]
    top_token_agreement: float
    chunks: int
    scored_tokens: int


def float_transformer(checkpoint: Checkpoint) -> Transformer:
    """It reads each tensor from the checkpoint at each use."""
    if checkpoint.architecture is None:
        raise InputError("bare matrices cannot be run. Name a whole model's checkpoint.")
    weights = checkpoint.weights()
    return Transformer(checkpoint.architecture, lambda name: weights[name].read())


class Baseline:
    """The float model's logits, kept as the far smaller states that its head turns into them.

    It holds those of the latest 8,192 tokens, and the weights of one block and of the head.
    """

    def __init__(self, model: Transformer, chunks: Tokens) -> None:
        self.model, self.chunks = model, chunks
        self._head = replace(model, weights=cache(model.weights)).head
        self._states: dict[int, Floats] = {}

    def logits(self, chunk: int) -> Floats:
        """[scored positions, vocabulary]"""
        if chunk not in self._states:
            self._states = self._run_from(chunk)
        return finite_logits(self._head(self._states[chunk]), "the float model")

    def _run_from(self, first: int) -> dict[int, Floats]:
        context = self.chunks.shape[1]
        group = self.chunks[first : first + math.ceil(_GROUP_TOKENS / context)]
        x = self.model.embed(group)
        for layer in range(self.model.architecture.layers):
            model = replace(self.model, weights=cache(self.model.weights))
            for index in range(len(x)):
                x[index] = model.block(layer, x[index, None])[0]
        return dict(enumerate(x[:, scored_positions(context)].copy(), first))


def score(
    decoder: Decoder, baseline: Baseline, progress: Progress = lambda label, done, total: None
) -> Scores:
    count, context = baseline.chunks.shape
    scored = scored_positions(context)
    positions = scored.stop - scored.start
    means = np.zeros((count, 4))
    for index, tokens in enumerate(baseline.chunks):
        progress("scoring", index, count)
        expected, following = baseline.logits(index), tokens[scored.start + 1 :]
        decoder.reset()
        found = finite_logits(decoder.feed(tokens[: scored.stop], positions))
        for rows in row_chunks(*found.shape):
            means[index] += _sums(expected[rows], found[rows], following[rows])
    means /= positions
    loss, float_loss, kl, agreement = means.mean(axis=0).tolist()
    return Scores(
        perplexity=math.exp(min(loss, _LARGEST_LOSS)),
        float_perplexity=math.exp(min(float_loss, _LARGEST_LOSS)),
        kl=kl,
        kl_standard_error=standard_error(means[:, 2]),
        kl_by_chunk=means[:, 2].tolist(),
        top_token_agreement=agreement,
        chunks=count,
        scored_tokens=count * positions,
    )


def standard_error(values: NDArray[np.float64]) -> float | None:
    """Of their mean."""
    return float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else None


def _sums(expected: Floats, found: Floats, following: Tokens) -> list[float]:
    agreeing = expected.argmax(axis=1) == found.argmax(axis=1)
    expected, found = log_softmax(expected), log_softmax(found)
    at = (np.arange(len(following)), following)
    terms = (-found[at], -expected[at], np.exp(expected) * (expected - found), agreeing)
    return [float(term.sum(dtype=np.float64)) for term in terms]


def log_softmax(logits: Floats) -> Floats:
    shifted: Floats = logits - logits.max(axis=-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True, dtype=np.float64))
    return shifted
