"""One decoded token on a microcontroller that pages its weights."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from msgspec import structs

from piq_hw.cost.context import choose_context
from piq_hw.cost.estimate import Estimate, MemoryUse, Paging, Part, Seconds
from piq_hw.cost.mcu_timing import seconds_by_kind
from piq_hw.cost.rv32 import token_steps
from piq_hw.errors import InputError
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.runtime.placement import PLACE_NAMES, RAMS, Place, Placement, capacities
from piq_hw.runtime.planner import Planner
from piq_hw.targets.loading import with_psram
from piq_hw.targets.schema import McuTarget

_PSRAM_PARTS_MIB = (16, 32)
_SHORT_CONTEXT = 128
_BLOCK_NAMES = {
    "bulk": "cache, logits and vectors",
    "resident": "tokenizer, norms and gains",
    "arena": "working space",
    "buffer_0": "two page buffers",
}


def estimate_on_mcu(
    target: McuTarget,
    planner: Planner,
    tensors: Sequence[StoredTensor],
    context: int | None = None,
    threads: int | None = None,
) -> Estimate:
    cpu = target.cpu
    threads = cpu.cores if threads is None else threads
    if not 1 <= threads <= cpu.cores:
        raise InputError(
            f"threads is {threads}. Give 1 to {cpu.cores}, the cores of {target.name}."
        )
    context = fitting_context(planner, target, context)
    placement = planner.place(target, context)
    parts, seconds = _parts(placement, planner, tensors, threads)
    layers, total = [part for part in parts if part.macs], sum(seconds.values())
    boards = _better_boards(target) if placement.bytes_read() else ()
    changes = [(change, board, context) for change, board in boards]
    changes += [(f"a context of {_SHORT_CONTEXT}", target, _SHORT_CONTEXT)] * (
        context > _SHORT_CONTEXT
    )
    lifts = {
        change: 1 / sum(_parts(planner.place(board, tokens), planner, tensors, threads)[1].values())
        for change, board, tokens in changes
        if planner.fits(board, tokens)
    }
    pages = placement.image.pages
    return Estimate(
        target=target.name,
        design=f"{cpu.kernels} kernels on {threads} core{'s' * (threads > 1)}",
        threads=threads,
        context=context or None,
        cache=placement.cache if context else None,
        cycles=round(total * cpu.clock_mhz * 1e6),
        instructions=sum(part.instructions or 0 for part in parts),
        macs=sum(part.macs for part in layers),
        bytes=sum(part.bytes for part in layers),
        bytes_read=placement.bytes_read(),
        stream_bytes=sum(page.size for page in pages if page.entry.multiplied),
        paging=Paging(
            page_bytes=placement.image.page_bytes,
            pages=len(pages),
            pinned_pages=sum(place in RAMS for place in placement.pages),
            batch=placement.batch,
            lifts={change: rate for change, rate in lifts.items() if rate * total > 1.01},
            shortfall=None if placement.fits else planner.shortfall(target, context),
        ),
        bus_utilization=_storage_seconds(placement) / total,
        tokens_per_second=1 / total,
        bottleneck=max(seconds, key=seconds.__getitem__),
        seconds=dict(seconds),
        fits=placement.fits,
        memories=memory_map(placement),
        layers=layers,
        host_work=[part for part in parts if not part.macs],
        basis="instruction-count",
    )


def _storage_seconds(placement: Placement) -> float:
    rates = {"flash": placement.target.flash, "card": placement.target.card}
    return sum(
        placement.image.pages[number].size / (storage.megabytes_per_second * 1e6)
        for number in placement.pages_of_token()
        if (storage := rates.get(placement.pages[number]))
    )


def _parts(
    placement: Placement, planner: Planner, tensors: Sequence[StoredTensor], threads: int
) -> tuple[list[Part], Seconds]:
    steps = token_steps(placement, tensors, planner.model, threads)
    counts, macs, sizes = Counter[str](), Counter[str](), Counter[str]()
    for tensor in tensors:
        if tensor.format and tensor.spec.role != "embedding":
            kind, (rows, columns) = tensor.spec.kind, tensor.spec.shape
            counts[kind] += 1
            macs[kind] += rows * columns
            sizes[kind] += tensor.nbytes
    parts, total = [], Seconds()
    for kind, seconds in seconds_by_kind(placement, steps, planner.model).items():
        own = [step.work.instructions for step in steps if step.kind == kind]
        cycles = round(sum(seconds.values()) * placement.target.cpu.clock_mhz * 1e6)
        part = seconds.part(kind, counts[kind] or len(own), macs[kind], sizes[kind], cycles)
        parts.append(replace(part, instructions=round(sum(own))))
        total.add(seconds)
    return parts, total


def _better_boards(target: McuTarget) -> Iterator[tuple[str, McuTarget]]:
    largest = target
    for size in _PSRAM_PARTS_MIB:
        if size << 20 > target.psram.bytes:
            largest = cast(McuTarget, with_psram(target, size))
            yield f"{size} MB of PSRAM", largest
    faster = {
        name: structs.replace(storage, megabytes_per_second=storage.best_megabytes_per_second)
        for name, storage in (("flash", target.flash), ("card", target.card))
        if storage.best_megabytes_per_second
    }
    yield "storage at its ceilings", structs.replace(target, **faster)
    if largest is not target:
        yield f"those and {largest.psram.bytes >> 20} MB", structs.replace(largest, **faster)


def fitting_context(planner: Planner, target: McuTarget, asked: int | None) -> int:
    """What was asked; else 512 or the most that fits. Bare matrices have 0."""
    return choose_context(planner.model, asked, lambda n: planner.fits(target, n)) or 0


def memory_map(placement: Placement) -> list[MemoryUse]:
    return [
        MemoryUse(PLACE_NAMES[place], _contents(placement, place), placement.used(place), size)
        for place, size in capacities(placement.target).items()
    ]


def _contents(placement: Placement, place: Place) -> str:
    pages = placement.pages.count(place)
    if place in RAMS:
        blocks = [
            text for name, text in _BLOCK_NAMES.items() if placement.blocks[name].place == place
        ]
        return "; ".join([*blocks, *[f"{pages:,} pinned page{'s' * (pages > 1)}"] * bool(pages)])
    streamed = f", of which {pages:,} page{'s stream' if pages > 1 else ' streams'}" * bool(pages)
    if place == "card":
        return f"the image{streamed}" * placement.needs_card
    if not placement.in_flash:
        return "the program"
    held = "the image's end" if placement.needs_card else "the image"
    return f"the program; {held}{streamed}"
