"""One decoded token on the board that needs no host, where the core waits for each product."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from piq_hw.cost.accelerator import transfer_cycles
from piq_hw.cost.context import choose_context, memory_problem
from piq_hw.cost.estimate import Estimate, MemoryUse, Part, Seconds
from piq_hw.cost.footprint import image_bytes, session_parts
from piq_hw.cost.fpga import FpgaCost
from piq_hw.families.architecture import Architecture
from piq_hw.families.registry import EMBEDDING, FAMILIES
from piq_hw.fpga.choice import Placement
from piq_hw.hardware.design import round_up
from piq_hw.hardware.standalone import (
    CLOCK_MHZ,
    FLASH_BYTES,
    FLASH_OFFSET,
    SDRAM_BYTES,
    SRAM_BYTES,
)
from piq_hw.piqfile.layout import StoredTensor

ROUNDING = "transform and rounding"
PRODUCTS = "driver and accelerator"
SCALING = "scaling sums"
NORMS = "norms"
ATTENTION = "attention"
ACTIVATION = "activation"
REST = "the rest"

_LANES = 4
_HERTZ = CLOCK_MHZ * 1e6

# The core's cycles for each unit, set from its profile of stories260K in `piq-hw boot`. That model
# has no centred norm, GELU or squared ReLU, so those prices are scaled by their operations.
_PRICES: dict[str, dict[str, float]] = {
    ROUNDING: {"input": 600, "value": 20, "mixed value": 6, "embedded value": 85},
    PRODUCTS: {"job": 690, "padded beat": 90, "column": 2.5, "sum": 11},
    SCALING: {"matrix": 150, "sum": 19.8, "added sum": 21},
    NORMS: {"norm": 380, "value": 28, "centred value": 20},
    ATTENTION: {
        "key head": 1420,
        "turned value": 40,
        "stored value": 51,
        "cached value": 7,
        "query": 280,
        "query that ends within the lanes": 215,
        "product": 5.9,
        "score": 105,
        "output": 70,
    },
    ACTIVATION: {"silu": 110, "gelu": 120, "relu2": 30},
    REST: {"token": 3000, "layer": 1900, "embedded value": 61, "logit": 33},
}


def token_cycles(
    placement: Placement, model: Architecture, tensors: Sequence[StoredTensor], context: int
) -> dict[str, int]:
    """By part, for the last token of `context`, taken greedily."""
    cycles = Counter({PRODUCTS: sum(_accelerator_cycles(placement))})
    for part, unit, count in _units(placement, model, tensors, context):
        cycles[part] += round(_PRICES[part][unit] * count)
    return {part: cycles[part] for part in _PRICES}


def estimate_standalone(
    placement: Placement, model: Architecture, tensors: Sequence[StoredTensor], context: int | None
) -> Estimate:
    """`layers` has the accelerator's cycles, and `host_work` the core's between them."""
    kept = [t for t in tensors if not t.format or t.spec.name == EMBEDDING]
    size = image_bytes(kept) + sum(4 * t.spec.shape[-1] for t in tensors if t.gain)
    context = standalone_context(placement, model, size, context)
    memories = standalone_memories(placement, model, size, context)
    # The memory that the cache is in, unless another runs out whatever the context.
    tightest = next((n for n, memory in enumerate(memories) if not memory.fits), -1)
    problem = memory_problem(
        lambda tokens: standalone_memories(placement, model, size, tokens or 1)[tightest], context
    )
    accelerator = FpgaCost(placement).estimate()
    cycles, waiting = (
        token_cycles(placement, model, tensors, context),
        _accelerator_cycles(placement),
    )
    seconds = Seconds(core=(sum(cycles.values()) - sum(waiting)) / _HERTZ)
    seconds["accelerator"] = sum(waiting) / _HERTZ
    cycles["driver"] = cycles.pop(PRODUCTS) - sum(waiting)

    def timed(part: Part) -> Part:
        own = Seconds(accelerator=seconds["accelerator"] * part.cycles / accelerator.cycles)
        return own.part(part.kind, part.count, part.macs, part.bytes, part.cycles)

    return replace(
        accelerator,
        context=context,
        cache="float32",
        tokens_per_second=1 / sum(seconds.values()),
        bottleneck=max(seconds, key=seconds.__getitem__),
        seconds=dict(seconds),
        memory_bytes=sum(memory.needed for memory in memories[1:]),
        fits=problem is None,
        # The area is that of the project with a host.
        luts=None,
        flip_flops=None,
        dsps=None,
        block_rams=None,
        problem=problem,
        memories=memories,
        layers=[timed(part) for part in accelerator.layers],
        host_work=[Seconds(core=n / _HERTZ).part(kind, 0, 0, 0, n) for kind, n in cycles.items()],
        basis="instruction-count",
    )


def standalone_memories(
    placement: Placement, model: Architecture, image_size: int, context: int
) -> list[MemoryUse]:
    weights = {"weights": placement.image.size}
    stored = weights | {"norms and tables": image_size, "program": SRAM_BYTES}
    working = {"norms and tables": image_size + placement.image.directory_bytes}
    working |= session_parts(model, context, "float32", 1)
    flash = MemoryUse.of("flash", "program and model", FLASH_BYTES - FLASH_OFFSET, stored)
    if not placement.on_chip:
        return [flash, MemoryUse.of("SDRAM", "model and cache", SDRAM_BYTES, weights | working)]
    near = MemoryUse.of(placement.memory.name, "weights", placement.memory.bytes, weights)
    return [flash, near, MemoryUse.of("SDRAM", "tables and cache", SDRAM_BYTES, working)]


def standalone_context(
    placement: Placement, model: Architecture, image_size: int, asked: int | None
) -> int:
    def fits(context: int) -> bool:
        return standalone_memories(placement, model, image_size, context)[-1].fits

    return cast(int, choose_context(model, asked, fits))


def _accelerator_cycles(placement: Placement) -> list[int]:
    """With what the SDRAM loses to refresh and to changes of row."""
    efficiency = placement.memory.efficiency
    return [round(transfer_cycles(job.transfer) / efficiency) for job in placement.image.jobs]


def _units(
    placement: Placement, model: Architecture, tensors: Sequence[StoredTensor], context: int
) -> Iterator[tuple[str, str, int]]:
    family, stored = FAMILIES[model.family], {tensor.spec.name: tensor for tensor in tensors}
    for matrix in {matrix.input or matrix.name: matrix for matrix in placement.matrices}.values():
        yield ROUNDING, "input", 1
        yield ROUNDING, "value", matrix.columns
        yield ROUNDING, "mixed value", matrix.columns * stored[matrix.name].hadamard
    yield ROUNDING, "embedded value", model.width * stored[EMBEDDING].hadamard

    # The driver copies activations beat by beat, unless the beats leave no gaps.
    own = placement.image.accelerator
    in_one_piece = own.tile_transfers * own.vector_bytes == own.engine.tile
    for job in placement.image.jobs:
        yield PRODUCTS, "job", 1
        yield PRODUCTS, "padded beat", job.transfer.padded.activation_beats * (not in_one_piece)
        yield PRODUCTS, "column", job.transfer.columns * in_one_piece
        yield PRODUCTS, "sum", job.transfer.rows
    for matrix in placement.matrices:
        yield SCALING, "matrix", 1
        yield SCALING, "sum", matrix.rows
        yield SCALING, "added sum", matrix.rows * (f"{matrix.name}.bias" in stored)
    yield SCALING, "added sum", 2 * model.layers * model.width

    repeats = {"query_norm": model.heads, "key_norm": model.kv_heads}
    for name, tensor in stored.items():
        if name.endswith("norm"):
            times = repeats.get(name.rpartition(".")[2], 1)
            yield NORMS, "norm", times
            yield NORMS, "value", times * tensor.spec.shape[0]
            yield NORMS, "centred value", times * tensor.spec.shape[0] * family.centred_norms

    queries, keys = model.layers * model.heads, model.layers * model.kv_heads
    width, positions = model.head_width, round_up(context, _LANES)
    yield ATTENTION, "key head", keys
    yield ATTENTION, "turned value", (queries + keys) * width
    yield ATTENTION, "stored value", 2 * keys * width
    yield ATTENTION, "cached value", keys * width * (positions + context)
    yield ATTENTION, "query", queries
    yield ATTENTION, "query that ends within the lanes", queries * (positions != context)
    yield ATTENTION, "output", queries * width
    yield ATTENTION, "product", queries * (positions * width + context * round_up(width, _LANES))
    yield ATTENTION, "score", queries * positions

    yield ACTIVATION, family.activation, model.layers * model.hidden
    yield REST, "token", 1
    yield REST, "layer", model.layers
    yield REST, "embedded value", model.width
    yield REST, "logit", model.vocabulary
