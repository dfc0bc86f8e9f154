"""The RV32 instructions of one token, step by step, as the emulator would count them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

from piq_hw.cost.work import Units, float_work, input_work, instructions, kernel_of, summed
from piq_hw.families.architecture import Architecture
from piq_hw.formats.catalogue import Format
from piq_hw.hardware.design import ceil_div
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.runtime.image import stored_bits
from piq_hw.runtime.layout import CHUNK_COLUMNS, GROUP_ROWS
from piq_hw.runtime.placement import LEAST_SHARED_WEIGHTS, RAMS, Placement
from piq_hw.runtime.rv32 import kernels
from piq_hw.runtime.rv32.kernels import BLOCK_CHUNKS, PANEL_STRIPS, STRIP_ROWS

KERNELS = "rv32"
CHECKSUMS, PREPARING = "checksums", "tables and pairs"

_RING_WORDS = 300
_SHARE_WEIGHTS = 1 << 21


@dataclass(frozen=True, eq=False)
class Shares:
    """Work in tasks that the cores take in turn, beside what the first core does `alone`."""

    alone: Units
    tasks: Sequence[Units] = ()
    cores: int = 1
    handovers: int = 0

    def units(self) -> Units:
        return summed([self.alone, *self.tasks])

    @cached_property
    def instructions(self) -> float:
        """On all cores together."""
        return instructions(self.units(), KERNELS)

    @cached_property
    def serial_instructions(self) -> float:
        """On the busier core."""
        each = [instructions(task, KERNELS) for task in self.tasks]
        busiest = max(sum(each[core :: self.cores]) for core in range(self.cores))
        return instructions(self.alone, KERNELS) + busiest


class Step(NamedTuple):
    """It begins when the one before has ended."""

    kind: str
    work: Shares
    page: int | None = None
    """The page that it checks or multiplies."""


def token_steps(
    placement: Placement,
    tensors: Sequence[StoredTensor],
    model: Architecture | None,
    cores: int | None = None,
    token: int | None = None,
) -> list[Step]:
    """In order, for the last token of the context; without a model, for a product of each matrix.

    The first step has all the work that is spread thinly, such as norms. `token` is as in
    `Placement.pages_of_token`.
    """
    cores, steps = cores or placement.target.cpu.cores, []
    pages = placement.image.pages
    multiplied = [number for number, page in enumerate(pages) if page.entry.multiplied]
    attention = None
    if model:
        each_layer, rest = float_work(tensors, model, placement.context, placement.cache)
        steps.append(Step(rest.kind, Shares(rest.units)))
        task = {unit: count / each_layer.tasks for unit, count in each_layer.units.items()}
        shared = _shared([task] * each_layer.tasks, cores, {}, int(each_layer.handovers))
        attention = Step(each_layer.kind, shared)
        for number in placement.pages_of_token(token)[: -len(multiplied)]:
            if placement.pages[number] not in RAMS:
                steps.append(_check(number, pages[number].size))

    by_input: dict[str, list[StoredTensor]] = {}
    for tensor in tensors:
        if tensor.format and tensor.spec.role != "embedding":
            by_input.setdefault(tensor.spec.input, []).append(tensor)
    for input, numbers in groupby(multiplied, lambda number: pages[number].entry.input):
        first = by_input[input][0]
        if attention and first.spec.name.endswith(".attention_output"):
            steps.append(attention)
        steps.append(_rounding(first.spec.shape[1], first.gain, first.hadamard))
        own = (list(run) for _, run in groupby(numbers, lambda number: pages[number].entry))
        steps += _products(placement, list(zip(by_input[input], own, strict=True)), cores)
    return steps


def _products(
    placement: Placement, matrices: list[tuple[StoredTensor, list[int]]], cores: int
) -> Iterator[Step]:
    """Of one input. Each matrix comes with the numbers of its pages."""
    for format, run in groupby(matrices, lambda matrix: matrix[0].format):
        assert format
        alike = list(run)
        columns = alike[0][0].spec.shape[1]
        pays = sum(tensor.spec.shape[0] for tensor, _ in alike) >= kernels.LEAST_TABLE_ROWS
        tabled = kernels.chunks_that_fit(format, columns, placement.table_bytes) * pays
        chunks = ceil_div(columns, CHUNK_COLUMNS)
        yield Step(PREPARING, _preparing(format, chunks, tabled, cores))
        for tensor, numbers in alike:
            kind, rows = tensor.spec.kind, 0
            for number in numbers:
                page = placement.image.pages[number]
                if placement.pages[number] not in RAMS:
                    yield _check(number, page.size)
                if page.rows != rows:
                    rows, work = page.rows, _page(format, page.rows, columns, tabled, cores)
                yield Step(kind, work, number)


def _shared(tasks: Sequence[Units], cores: int, alone: Units, handovers: int = 1) -> Shares:
    if cores == 1 or len(tasks) == 1:
        return Shares(alone, tasks)
    return Shares(
        {**alone, "handover": handovers, "shared task": len(tasks)}, tasks, cores, handovers
    )


@cache
def _rounding(columns: int, gain: bool, hadamard: bool) -> Step:
    work = input_work(columns, gain, hadamard)
    return Step(work.kind, Shares(work.units))


@lru_cache(maxsize=1 << 16)
def _check(page: int, size: int) -> Step:
    return Step(CHECKSUMS, _checksum(size // 4), page)


@cache
def _checksum(words: int) -> Shares:
    rings = max(0, words // _RING_WORDS - 1)
    units = {"streamed page": 1, "checksum with rings": min(rings, 1), "checksum's ring": rings}
    return Shares(units | {"checksum's word": words - rings * _RING_WORDS})


@cache
def _preparing(format: Format, chunks: int, tabled: int, cores: int) -> Shares:
    tasks = []
    for first in range(0, chunks, BLOCK_CHUNKS):
        units, own = {"prepared block": 1}, min(BLOCK_CHUNKS, chunks - first)
        if first < tabled:
            units[f"tables of a chunk of {format.code_max - format.code_min + 1} values"] = own
        elif kernels.takes_pairs(format):
            units[f"pairs of a {stored_bits(format)}-bit chunk"] = own
        tasks.append(units)
    return _shared(tasks, cores, {})


@cache
def _page(format: Format, rows: int, columns: int, tabled: int, cores: int) -> Shares:
    """As `run_pieces` in `firmware/src/products.c` shares it."""
    padded = ceil_div(rows, GROUP_ROWS) * GROUP_ROWS
    strips, weights = padded // STRIP_ROWS, padded * columns
    rounds = 1 + weights // _SHARE_WEIGHTS // cores
    wanted = rounds * cores if rounds > 1 else min(cores, 1 + weights // LEAST_SHARED_WEIGHTS // 2)
    count = min(strips, wanted) if cores > 1 else 1
    tasks, left = [], ceil_div(rows, STRIP_ROWS)
    for index in range(count):
        own = min(left, strips // count + (index < strips % count))
        tasks.append(_share(format, own, ceil_div(columns, CHUNK_COLUMNS), tabled))
        left -= own
    return _shared(tasks, cores, {"page": 1})


def _share(format: Format, strips: int, chunks: int, tabled: int) -> Units:
    kernel, panels = kernel_of(format), ceil_div(strips, PANEL_STRIPS)
    blocks, tabled_blocks = ceil_div(chunks, BLOCK_CHUNKS), ceil_div(tabled, BLOCK_CHUNKS)
    return {
        "share": 1,
        "panel": panels,
        "tabled panel's block": panels * tabled_blocks,
        "tabled strip": strips * (tabled == chunks),
        "tabled block": strips * tabled_blocks,
        "tabled chunk": strips * tabled,
        f"{kernel} strip": strips * (tabled < chunks),
        f"{kernel} block": strips * (blocks - tabled_blocks),
        f"{kernel} chunk": strips * (chunks - tabled),
    }
