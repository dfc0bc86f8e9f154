"""Norms, rotary embedding and attention. No vector's result depends on the batch that it is in."""

import math

import numpy as np
from numpy.typing import NDArray

from piq_hw.reference.coding import restore_scores
from piq_hw.reference.functions import Floats, cosine_and_sine, exp, lane_sum
from piq_hw.reference.transform import hadamard

_TILE_SCORES = 1 << 16
_TILE_POSITIONS = 128


def normalize(x: Floats, epsilon: float, centred: bool) -> Floats:
    """A norm along the last axis, before its weights and bias."""
    count = np.float32(x.shape[-1])
    if centred:
        x = x - lane_sum(x) / count
    root: Floats = np.sqrt(lane_sum(x * x) / count + np.float32(epsilon))
    return x * np.divide(1, root, dtype=np.float32)


def rotate(x: Floats, steps: NDArray[np.uint32], start: int) -> Floats:
    """Turn [..., positions, head_width], whose first position is `start`."""
    positions = np.arange(start, start + x.shape[-2], dtype=np.uint32)
    cosine, sine = cosine_and_sine(positions[:, None] * steps)
    low, high = np.split(x, 2, axis=-1)
    return np.concatenate([low * cosine - high * sine, high * cosine + low * sine], axis=-1)


def attend(queries: Floats, keys: Floats, values: Floats, steps: Floats | None = None) -> Floats:
    """Causal attention of queries [batch, heads, n, width] at the last n positions.

    Keys and values are [batch, kv_heads, positions, width]. The result has the queries' shape.
    With their `steps` [2, batch, kv_heads, positions], they are the levels of a coded cache.
    """
    heads, count, width = queries.shape[1:]
    group, positions = heads // keys.shape[1], keys.shape[2]
    scaled = queries * (np.float32(1) / np.sqrt(np.float32(width)))
    if steps is not None:
        scaled, steps = hadamard(scaled), steps.reshape(2, -1, positions)
    grouped = scaled.reshape(-1, group, count, width)
    keys, values = (array.reshape(-1, positions, width) for array in (keys, values))
    result = np.empty(grouped.shape, np.float32)
    # Tiles change no bit. They keep the work in the cache, and skip most of what is masked.
    for start in range(0, count, _TILE_POSITIONS):
        stop = min(start + _TILE_POSITIONS, count)
        seen = positions - count + stop
        step = math.ceil(_TILE_SCORES / (group * (stop - start) * seen))
        for first in range(0, len(keys), step):
            some = slice(first, first + step)
            result[some, :, start:stop] = _attend_tile(
                grouped[some, :, start:stop],
                keys[some, :seen],
                values[some, :seen],
                None if steps is None else steps[:, some, :seen],
            )
    return (result if steps is None else hadamard(result)).reshape(queries.shape)


def _attend_tile(queries: Floats, keys: Floats, values: Floats, steps: Floats | None) -> Floats:
    kv_heads, group, count, width = queries.shape
    positions = keys.shape[1]
    columns = queries.reshape(kv_heads, -1, width).swapaxes(1, 2)
    scores = _ordered_product(keys, columns)  # [kv_heads, positions, queries]
    if steps is not None:
        restore_scores(scores, steps[0])
    future = np.tile(np.tri(count, k=-1, dtype=bool), group)
    np.copyto(scores[:, positions - count :], -np.inf, where=future)
    shares = exp(scores - scores.max(axis=1, keepdims=True))
    factors = shares if steps is None else shares * steps[1, ..., None]
    mixed = _ordered_product(values.swapaxes(1, 2), factors).swapaxes(1, 2)
    return (mixed / lane_sum(shares.swapaxes(1, 2))).reshape(queries.shape)


def _ordered_product(left: Floats, right: Floats) -> Floats:
    """`left @ right`, with each term rounded and then added in plain order."""
    left, right = (np.ascontiguousarray(a) for a in (left.transpose(2, 0, 1), right.swapaxes(0, 1)))
    total = np.zeros((*left.shape[1:], right.shape[2]), np.float32)
    term = np.empty_like(total)
    for column, row in zip(left, right, strict=True):
        total += np.einsum("bi,bj->bij", column, row, out=term)
    return total
