"""The memory that the C runtime takes, and the context that fits a CPU target."""

from collections.abc import Sequence
from math import prod
from typing import cast

from piq_hw.cost.context import choose_context
from piq_hw.families.architecture import Architecture
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.runtime.arena import DEFAULT_BATCH, padded_cache_bytes, session_bytes
from piq_hw.runtime.image import matrix_bytes
from piq_hw.targets.schema import CpuTarget

_KINDS = {"block": "blocks", "head": "head", "embedding": "embedding", "array": "norms and tables"}


def image_bytes(tensors: Sequence[StoredTensor]) -> int:
    """The padded matrices, their gains and the floats. A tokenizer's tables come on top."""
    return sum(image_parts(tensors).values())


def image_parts(tensors: Sequence[StoredTensor]) -> dict[str, int]:
    sizes = dict.fromkeys(_KINDS.values(), 0)
    for tensor in tensors:
        shape = tensor.spec.shape
        size = matrix_bytes(tensor.format, *shape) if tensor.format else 4 * prod(shape)
        sizes[_KINDS[tensor.spec.role]] += size
        sizes[_KINDS["array"]] += 4 * shape[-1] * (tensor.gain and not tensor.spec.reads_like)
    return sizes


def session_parts(model: Architecture, context: int, cache: str, threads: int) -> dict[str, int]:
    cached = padded_cache_bytes(model, context, cache)
    return {"cache": cached, "working space": arena_bytes(model, context, cache, threads) - cached}


def arena_bytes(model: Architecture, context: int, cache: str, threads: int) -> int:
    """The cache, a batch's vectors, each thread's scratch space and the logits."""
    longest = max(model.width, model.hidden, model.heads * model.head_width)
    return sum(
        session_bytes(
            model, longest, context=context, cache=cache, batch=DEFAULT_BATCH, threads=threads
        )
    )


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
