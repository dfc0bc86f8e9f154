"""The memory that a session takes, as `lay_out` in `firmware/src/session.c` counts it."""

from typing import NamedTuple

from piq_hw.families.architecture import Architecture
from piq_hw.formats.caches import get_cache_format
from piq_hw.formats.catalogue import BLOCK
from piq_hw.hardware.design import round_up
from piq_hw.runtime.layout import LINE_BYTES

TILE = 16
"""Positions, or channels, that attention takes side by side."""
QUERIES = 4
"""That share one pass over a head's keys and values."""
DEFAULT_BATCH = 32

_SESSION_BYTES = 512
"""At least the session's own record, on any machine."""
_TEXT_BYTES_PER_TOKEN = 8
_MOST_SCRATCH_PER_TEXT_BYTE = 39


class SessionBytes(NamedTuple):
    """At least `piq_arena_bytes` and `piq_bulk_bytes`, where the two blocks lie apart."""

    arena: int
    bulk: int


def padded_cache_bytes(model: Architecture, context: int, cache: str) -> int:
    format, width = get_cache_format(cache), model.head_width
    padded = round_up(width, TILE)
    values, centres = (2 * padded, 4 + 2 * 4 * width) if format.levels else (width + padded, 0)
    position = values * format.bits // 8 + 2 * format.step_bytes
    return model.layers * model.kv_heads * (centres + position * round_up(context, TILE))


def session_bytes(
    model: Architecture | None,
    longest_row: int,
    *,
    context: int,
    cache: str,
    batch: int,
    threads: int,
) -> SessionBytes:
    """With room for `piq_generate`. Bare matrices have no model, and a context of 0."""
    batch, stride = max(1, min(batch, context)), round_up(longest_row, BLOCK)
    scratch = 4 * threads * max(stride, QUERIES * round_up(context, TILE))
    arena = _lines(_SESSION_BYTES, batch * stride, 4 * batch * stride // BLOCK, 4 * batch, scratch)
    if model is None:
        return SessionBytes(arena, _lines())
    mixed = model.heads * model.head_width
    projected = max(mixed + 2 * model.kv_heads * model.head_width, 2 * model.hidden)
    vectors = (model.width, round_up(projected, TILE), mixed, model.head_width)
    encoding = (context * _TEXT_BYTES_PER_TOKEN + 2) * _MOST_SCRATCH_PER_TEXT_BYTE
    bulk = _lines(
        *(4 * batch * floats for floats in vectors),
        max(4 * model.vocabulary, encoding),
        4 * context,
        padded_cache_bytes(model, context, cache),
    )
    return SessionBytes(arena, bulk)


def _lines(*sizes: int) -> int:
    """With one more line, by which the block is aligned."""
    return LINE_BYTES + sum(round_up(size, LINE_BYTES) for size in sizes)
