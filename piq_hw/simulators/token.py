"""Every weight of one token, through the Verilog."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from piq_hw.cost.cycles import WordSupply
from piq_hw.hardware.design import SUM_BITS
from piq_hw.hardware.job import Job
from piq_hw.hardware.stream import (
    Bytes,
    Codes,
    activation_beats,
    row_ranges,
    sum_bytes,
    weight_words,
)
from piq_hw.reference.product import exact_sums
from piq_hw.simulators.cases import random_activations
from piq_hw.simulators.compiled import started
from piq_hw.tensor import QuantizedTensor

Rows = Callable[[int, int], QuantizedTensor]
"""A matrix, given by ranges of rows."""

_PIECE_WEIGHTS = 1 << 21

_Piece = tuple[Bytes, NDArray[np.float64]]


@dataclass(frozen=True)
class RtlRun:
    cycles: int
    words_taken: int
    mismatches: int
    """Rows whose sum differs from the reference's in any bit."""


def stream_token(
    program: Path,
    supply: WordSupply,
    matrices: Sequence[tuple[Job, Rows]],
    *,
    seed: int,
    trace: Path | None,
    trace_cycles: int,
    progress: Callable[[int, int], None],
) -> RtlRun:
    random = np.random.default_rng(seed)
    inputs = [random_activations(random, job.columns) for job, _ in matrices]
    ranges = [list(row_ranges(job, _PIECE_WEIGHTS)) for job, _ in matrices]
    pieces = _one_ahead(
        partial(_prepare, job, rows, activations, *each)
        for (job, rows), activations, own in zip(matrices, inputs, ranges, strict=True)
        for each in own
    )
    all_words = sum(job.weight_words for job, _ in matrices)
    cycles = taken = mismatches = sent = 0
    expected: list[NDArray[np.float64]] = []

    def words(count: int) -> Iterator[Bytes]:
        nonlocal sent
        for part, sums in islice(pieces, count):
            expected.append(sums)
            yield part
            sent += len(part)
            progress(sent, all_words)

    with started(program, trace, trace_cycles) as simulator:
        for (job, _), activations, own in zip(matrices, inputs, ranges, strict=True):
            expected.clear()
            run = simulator.run(job, supply, activation_beats(job, activations), words(len(own)))
            differs = run.sums != sum_bytes(job, np.concatenate(expected))
            mismatches += int(differs.reshape(-1, SUM_BITS // 8).any(axis=1).sum())
            cycles += run.cycles
            taken += run.words_taken
    return RtlRun(cycles, taken, mismatches)


def _prepare(job: Job, rows: Rows, activations: Codes, start: int, stop: int) -> _Piece:
    part = rows(start, stop)
    codes = part.codes
    sums = exact_sums(job.format, codes, part.scales, activations)
    return weight_words(job, codes, part.scales, start), sums


def _one_ahead(tasks: Iterator[Callable[[], _Piece]]) -> Iterator[_Piece]:
    """Quantize and order the next piece while the simulator takes this one."""
    with ThreadPoolExecutor(1) as worker:
        current = worker.submit(next(tasks))
        for task in tasks:
            following = worker.submit(task)
            yield current.result()
            current = following
        yield current.result()
