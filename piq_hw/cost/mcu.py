"""One decoded token on a microcontroller that pages its weights."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import cast

from msgspec import structs

from piq_hw.cost.context import choose_context, memory_problem
from piq_hw.cost.cpu import checked_threads, peak_macs
from piq_hw.cost.estimate import Estimate, MemoryUse, Paging, Part, Roofs, Seconds
from piq_hw.cost.mcu_timing import seconds_by_kind
from piq_hw.cost.rv32 import token_steps
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.runtime.placement import PLACE_NAMES, RAMS, Place, Placement, capacities, reserved_bytes
from piq_hw.runtime.planner import Planner
from piq_hw.targets.loading import with_psram
from piq_hw.targets.schema import McuTarget, Psram, Storage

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
    advise: bool = True,
) -> Estimate:
    """Without `advise`, no other plan is tried, for the lifts or for a remedy."""
    cpu, threads = target.cpu, checked_threads(target, threads)
    context = fitting_context(planner, target, context)
    placement = planner.place(target, context)
    parts, seconds = _parts(placement, planner, tensors, threads)
    layers, total = [part for part in parts if part.macs], sum(seconds.values())
    image, memories = placement.image, memory_map(placement)
    problem = memory_problem(lambda _: min(memories, key=lambda use: use.fits), context, False)
    lifts = _lifts(placement, planner, tensors, threads) if advise else {}
    read = Counter[Place]()
    for number in placement.pages_of_token():
        read[placement.pages[number]] += image.pages[number].size
    reading = _reading_seconds(target, read)
    working = (block.size for name, block in placement.blocks.items() if name != "resident")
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
        bytes_read=read["flash"] + read["card"],
        stream_bytes=sum(page.size for page in image.pages if page.entry.multiplied),
        memory_bytes=image.size + sum(working),
        paging=Paging(
            page_bytes=image.page_bytes,
            pages=len(image.pages),
            pinned_pages=sum(map(placement.pages.count, RAMS)),
            batch=placement.batch,
            lifts={change: rate for change, rate in lifts.items() if rate * total > 1.01},
        ),
        bus_utilization=(reading["flash"] + reading["card"]) / total,
        roofs=Roofs(
            peak_macs(target, layers, threads),
            read.total() / sum(reading.values()) if any(reading.values()) else None,
        ),
        tokens_per_second=1 / total,
        bottleneck=max(seconds, key=seconds.__getitem__),
        seconds=dict(seconds),
        fits=problem is None,
        problem=planner.shortfall(target, context) if problem and advise else problem,
        memories=memories,
        layers=layers,
        host_work=[part for part in parts if not part.macs],
        basis="instruction-count",
    )


def _reading_seconds(target: McuTarget, read: Counter[Place]) -> dict[Place, float]:
    places: dict[Place, Psram | Storage] = {
        "psram": target.psram,
        "flash": target.flash,
        "card": target.card,
    }
    return {place: read[place] / (own.megabytes_per_second * 1e6) for place, own in places.items()}


def _lifts(
    placement: Placement, planner: Planner, tensors: Sequence[StoredTensor], threads: int
) -> dict[str, float]:
    target, context = placement.target, placement.context
    boards = _better_boards(target) if placement.bytes_read() else ()
    changes = [(change, board, context) for change, board in boards]
    if context > _SHORT_CONTEXT:
        changes.append((f"a context of {_SHORT_CONTEXT}", target, _SHORT_CONTEXT))
    return {
        change: 1 / sum(_parts(planner.place(board, tokens), planner, tensors, threads)[1].values())
        for change, board, tokens in changes
        if planner.fits(board, tokens)
    }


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
    counted = defaultdict[str, list[float]](list)
    for step in steps:
        counted[step.kind].append(step.work.instructions)
    parts, total = [], Seconds()
    for kind, seconds in seconds_by_kind(placement, steps, planner.model).items():
        cycles = round(sum(seconds.values()) * placement.target.cpu.clock_mhz * 1e6)
        count, instructions = counts[kind] or len(counted[kind]), round(sum(counted[kind]))
        parts.append(seconds.part(kind, count, macs[kind], sizes[kind], cycles, instructions))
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
        MemoryUse.of(
            PLACE_NAMES[place], _holds(placement, place), size, _contents(placement, place)
        )
        for place, size in capacities(placement.target).items()
    ]


def _contents(placement: Placement, place: Place) -> dict[str, int]:
    if place not in RAMS:
        program = reserved_bytes(placement.target, place)
        return {"image": placement.used(place) - program, "program": program}
    sizes = Counter[str]()
    for name, block in placement.blocks.items():
        if block.place == place and (kind := _BLOCK_NAMES.get(name.replace("_1", "_0"))):
            sizes[kind] += block.size
    pinned = compress(placement.image.pages, map(place.__eq__, placement.pages))
    sizes["pinned pages"] = sum(page.size for page in pinned)
    return {**sizes, "reserved": placement.used(place) - sizes.total()}


def _holds(placement: Placement, place: Place) -> str:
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
