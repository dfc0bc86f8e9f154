"""Every weight of one token, through the accelerator's Verilog and its driver."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from piq_hw.fpga.board import SimulatedBoard
from piq_hw.fpga.weights import WeightImage
from piq_hw.hardware.image import PlannedJob, Read, Share
from piq_hw.hardware.stream import Bytes, Codes, Scales
from piq_hw.reference.product import exact_sums
from piq_hw.simulators.cases import random_activations

_Prepared = tuple[WeightImage, Bytes, Codes, NDArray[np.float32]]


@dataclass(frozen=True)
class RtlRun:
    cycles: int
    mismatches: int
    """Rows whose sum differs from the reference's in any bit."""


def stream_token(
    board: SimulatedBoard,
    jobs: Sequence[PlannedJob],
    read: Read,
    *,
    seed: int,
    progress: Callable[[int, int], None],
) -> RtlRun:
    """One job at a time is in memory, with random activations."""
    random = np.random.default_rng(seed)
    inputs = [random_activations(random, job.transfer.columns) for job in jobs]
    tasks = (partial(_prepare, job, read, each) for job, each in zip(jobs, inputs, strict=True))
    total = sum(job.transfer.weight_bytes for job in jobs)
    cycles = mismatches = sent = 0
    for plan, image, activations, expected in _one_ahead(tasks):
        board.load(image, plan.vector_bytes)
        sums = board.multiply(0, len(expected), activations)
        cycles += board.take_cycles()
        mismatches += int((sums.view(np.uint32) != expected.view(np.uint32)).sum())
        sent += plan.jobs[0].transfer.weight_bytes
        progress(sent, total)
    return RtlRun(cycles, mismatches)


def _prepare(job: PlannedJob, read: Read, activations: Codes) -> _Prepared:
    own, expected = job.transfer, []

    def rows(_name: str, start: int, stop: int) -> tuple[Codes, Scales]:
        codes, scales = job.rows(read, start, stop)
        expected.append(exact_sums(own.format, codes, scales, activations).astype(np.float32))
        return codes, scales

    alone = PlannedJob(own, (Share("job", 0, own.rows),))
    plan = WeightImage(own.accelerator, [alone], {"job": 0})
    image = np.zeros(plan.size, np.uint8)
    plan.write(image, rows)
    return plan, image, activations, np.concatenate(expected)


def _one_ahead(tasks: Iterator[Callable[[], _Prepared]]) -> Iterator[_Prepared]:
    """Quantize and order the next job while the simulator takes this one."""
    with ThreadPoolExecutor(1) as worker:
        current = worker.submit(next(tasks))
        for task in tasks:
            following = worker.submit(task)
            yield current.result()
            current = following
        yield current.result()
