"""The memory that the C runtime takes, and the context that fits a CPU target."""

from collections.abc import Sequence
from math import prod
from typing import cast

from piq_hw.cost.context import choose_context
from piq_hw.families.architecture import Architecture
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.runtime.arena import DEFAULT_BATCH, session_bytes
from piq_hw.runtime.image import matrix_bytes
from piq_hw.targets.schema import CpuTarget


def image_bytes(tensors: Sequence[StoredTensor]) -> int:
    """The padded matrices, their gains and the floats. A tokenizer's tables come on top."""
    size = 0
    for tensor in tensors:
        shape = tensor.spec.shape
        size += matrix_bytes(tensor.format, *shape) if tensor.format else 4 * prod(shape)
        size += 4 * shape[-1] * (tensor.gain and not tensor.spec.reads_like)
    return size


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
