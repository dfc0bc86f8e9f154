"""The memory that the C runtime takes, and the context that fits a CPU target."""

from collections.abc import Sequence
from math import prod
from typing import cast

from piq_hw.cost.context import choose_context
from piq_hw.families.architecture import Architecture
from piq_hw.formats.catalogue import BLOCK
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.runtime.image import matrix_bytes
from piq_hw.targets.schema import CpuTarget

TILE = 16
"""Positions, or channels, that attention takes side by side."""
QUERIES = 4
"""That share one pass over a head's keys and values."""
_BATCH = 32


def round_up(count: int, step: int) -> int:
    return count + -count % step


def image_bytes(tensors: Sequence[StoredTensor]) -> int:
    """The padded matrices, their gains and the floats. A tokenizer's tables come on top."""
    size = 0
    for tensor in tensors:
        shape = tensor.spec.shape
        size += matrix_bytes(tensor.format, *shape) if tensor.format else 4 * prod(shape)
        size += 4 * shape[-1] * (tensor.gain and not tensor.spec.reads_like)
    return size


def padded_cache_bytes(model: Architecture, context: int, cache: str) -> int:
    values = model.head_width + round_up(model.head_width, TILE)
    position = values + 2 * 4 if cache == "int8" else values * 4
    return model.layers * model.kv_heads * position * round_up(context, TILE)


def arena_bytes(model: Architecture, context: int, cache: str, threads: int) -> int:
    """The cache, a batch's vectors, each thread's scratch space and the logits."""
    mixed = model.heads * model.head_width
    longest = round_up(max(model.width, model.hidden, mixed), BLOCK)
    projected = max(mixed + 2 * model.kv_heads * model.head_width, 2 * model.hidden)
    each_token = longest + 4 * (model.width + projected + mixed + model.head_width)
    each_thread = 4 * max(longest, QUERIES * round_up(context, TILE))
    working = min(_BATCH, context) * each_token + threads * each_thread + 4 * model.vocabulary
    return padded_cache_bytes(model, context, cache) + working


def fitting_context(
    target: CpuTarget,
    model: Architecture,
    image_bytes: int,
    asked: int | None = None,
    cache: str = "float32",
) -> int:
    """What was asked, if the model takes it; else 512 or the most that fits beside the image."""
    room, threads = target.memory.bytes - image_bytes, target.cpu.cores
    chosen = choose_context(model, asked, lambda n: arena_bytes(model, n, cache, threads) <= room)
    return cast(int, chosen)
