"""The tokens to calibrate on: from the user's text, or sampled from the model itself."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from math import prod
from pathlib import Path

import numpy as np

from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture
from piq_hw.formats.chunks import in_threads
from piq_hw.formats.weights import Weights
from piq_hw.inference.cache import KeyValueCache
from piq_hw.inference.decoder import finite_logits
from piq_hw.inference.text import TextCodec
from piq_hw.inference.transformer import Tokens, Transformer
from piq_hw.reference.functions import Floats

CONTEXT = 512
LEAST_SAMPLES = 256

_BATCH = 16
_LEAD_IN = 8
_CACHE_BYTES = 7e8  # For each of the two batches that are sampled at once.


@dataclass(frozen=True)
class CalibrationTokens:
    tokens: Tokens
    """[sequences, positions]"""

    @property
    def samples(self) -> int:
        """Different runs of four tokens. Repeating a passage teaches nothing new."""
        flat = self.tokens.ravel()
        runs = np.lib.stride_tricks.sliding_window_view(flat, min(4, len(flat)))
        return len(np.unique(runs, axis=0))


def read_tokens(path: Path, codec: TextCodec, model: Architecture, count: int) -> CalibrationTokens:
    """About `count` tokens, in windows spread evenly over the text, or over a long one's start."""
    tokens = codec.encode_file(path, count)
    samples = len(tokens)
    if samples >= LEAST_SAMPLES:
        context = min(CONTEXT, model.max_context, len(tokens))
        windows = -(-min(count, len(tokens)) // context)
        starts = np.linspace(0, len(tokens) - context, windows).astype(int)
        cut = tokens[starts[:, None] + np.arange(context)]
        cut[:, : len(codec.prefix)] = codec.prefix
        if (samples := CalibrationTokens(cut).samples) >= LEAST_SAMPLES:
            return CalibrationTokens(cut)
    raise InputError(
        f"{path} is too short to calibrate on: it has {samples} tokens without its repeats, and "
        f"{LEAST_SAMPLES} is the least. Give more text, or leave --calibrate out."
    )


def sample_tokens(
    model: Architecture,
    weights: Mapping[str, Weights],
    count: int,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[str, int, int], None] = lambda label, done, total: None,
) -> CalibrationTokens:
    """About `count` tokens from the float model's own distribution. It holds the whole model."""
    _check_memory(weights)
    length = min(CONTEXT + _LEAD_IN, model.max_context)
    context = min(CONTEXT, length - length // 64)
    sequences = -(-count // context)
    cache_bytes = 8 * model.layers * model.kv_heads * model.head_width * length
    batch = max(1, min(max(_BATCH, -(-sequences // 2)), int(_CACHE_BYTES // cache_bytes)))
    transformer = Transformer(model, cache(lambda name: weights[name].read()))
    for name in weights:  # Before the threads start, so that each is read once.
        transformer.weights(name)
    tokens = np.empty((sequences, length), np.int64)
    for first in range(0, sequences, 2 * batch):
        starts = range(first, min(first + 2 * batch, sequences), batch)
        pair = [_fill(transformer, tokens[at : at + batch], (seed, at)) for at in starts]
        for position in range(1, length):
            list(in_threads(next, pair, threads))
            done = first * length + min(2 * batch, sequences - first) * position
            progress("sampling text", done, tokens.size)
    # Models treat the first position specially, and a prompt may have any token there.
    tokens[1::2, :context] = tokens[1::2, -context:]
    return CalibrationTokens(tokens[:, :context])


def _fill(transformer: Transformer, tokens: Tokens, seed: tuple[int, int]) -> Iterator[None]:
    """Fill [sequences, positions], and pause after each position from the second on."""
    model, random = transformer.architecture, np.random.default_rng(seed)
    tokens[:] = random.integers(model.vocabulary, size=tokens.shape)
    if model.start_token is not None and 0 <= model.start_token < model.vocabulary:
        tokens[:, 0] = model.start_token
    held = KeyValueCache(model, tokens.shape[1], len(tokens))
    for position in range(1, tokens.shape[1]):
        state = transformer.body(tokens[:, position - 1, None], held)[:, -1]
        logits = finite_logits(transformer.head(state), "the float model")
        tokens[:, position] = _draw(logits, random)
        yield


def _draw(logits: Floats, random: np.random.Generator) -> Tokens:
    totals = np.exp(logits - logits.max(axis=1, keepdims=True)).cumsum(axis=1, dtype=np.float64)
    return np.array([row.searchsorted(random.random() * row[-1], "right") for row in totals])


def _check_memory(weights: Mapping[str, Weights]) -> None:
    if not hasattr(os, "sysconf"):
        return
    needed = 4 * sum(prod(tensor.shape) for tensor in weights.values()) + 2 * _CACHE_BYTES
    if needed > (installed := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        raise InputError(
            f"sampling calibration text takes up to {needed / 1e9:.1f} GB for this model, and the "
            f"machine has {installed / 1e9:.1f}. Give a text with --calibrate, or use --fast."
        )
