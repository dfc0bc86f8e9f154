"""Jobs as they lie in the accelerator's memories, and as its registers describe them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.catalogue import Format
from piq_hw.hardware import registers
from piq_hw.hardware.accelerator import Accelerator, Transfer
from piq_hw.hardware.design import SUM_FRACTION_BITS
from piq_hw.hardware.registers import Register
from piq_hw.hardware.stream import Bytes, Codes, Scales, activation_beats, row_ranges, weight_words

Rows = Callable[[int, int], tuple[Codes, Scales]]
"""A matrix, given by ranges of rows."""
Read = Callable[[str, int, int], tuple[Codes, Scales]]
"""A range of the rows of the matrix with that name."""

_PIECE_WEIGHTS = 1 << 21


@dataclass(frozen=True)
class Matrix:
    name: str
    kind: str
    """A label for people, such as "query" or "head"."""
    rows: int
    columns: int
    format: Format
    input: str = ""
    """Matrices that name one input multiply the same vector."""


@dataclass(frozen=True)
class Share:
    """Rows `start` to `stop` of a matrix."""

    name: str
    start: int
    stop: int


@dataclass(frozen=True)
class PlannedJob:
    transfer: Transfer
    shares: tuple[Share, ...]
    """Its rows, in order."""

    def shares_of(self, start: int, stop: int) -> Iterator[Share]:
        """Where a range of the job's rows comes from."""
        for share in self.shares:
            rows = share.stop - share.start
            if max(start, 0) < min(stop, rows):
                yield Share(share.name, share.start + max(start, 0), share.start + min(stop, rows))
            start, stop = start - rows, stop - rows

    def rows(self, read: Read, start: int, stop: int) -> tuple[Codes, Scales]:
        parts = (read(share.name, share.start, share.stop) for share in self.shares_of(start, stop))
        codes, scales = map(np.concatenate, zip(*parts, strict=True))
        return codes, scales


def plan_jobs(accelerator: Accelerator, matrices: Sequence[Matrix]) -> list[PlannedJob]:
    """Neighbours with one input and format are stacked, and cut where the vectors run out."""
    jobs, max_rows = [], cache(accelerator.max_rows)
    stacks = groupby(matrices, lambda m: (m.input or m.name, m.format, m.columns))
    for (_, format, columns), stack in stacks:
        shares = tuple(Share(matrix.name, 0, matrix.rows) for matrix in stack)
        rows, step = sum(share.stop for share in shares), max_rows(format, columns)
        whole = PlannedJob(accelerator.job(format, rows, columns), shares)
        if rows <= step:
            jobs.append(whole)
            continue
        for start in range(0, rows, step):
            transfer = accelerator.job(format, min(step, rows - start), columns)
            jobs.append(PlannedJob(transfer, tuple(whole.shares_of(start, start + step))))
    return jobs


def write_weights(transfer: Transfer, rows: Rows, into: Bytes) -> None:
    """Fill `transfer.weight_bytes` zeroed bytes, a few rows at a time."""
    owner, job, position = transfer.accelerator, transfer.padded, 0
    for start, stop in row_ranges(job, _PIECE_WEIGHTS):
        codes, scales = rows(start, min(stop, transfer.rows))
        if len(codes) < stop - start:
            padding = ((0, stop - start - len(codes)), (0, 0))
            codes, scales = np.pad(codes, padding), np.pad(scales, padding)
        words = weight_words(job, codes, scales, start).reshape(-1)
        into[position : position + len(words)] = words
        position += len(words)
    if owner.ports > 1:
        stripes = into.reshape(-1, owner.burst_beats, owner.ports, owner.port_bytes)
        whole_transfers = stripes.view(f"V{owner.port_bytes}")
        into[:] = np.ascontiguousarray(whole_transfers.swapaxes(1, 2)).reshape(-1).view(np.uint8)


def weight_bytes(transfer: Transfer, codes: Codes, scales: Scales) -> Bytes:
    image = np.zeros(transfer.weight_bytes, np.uint8)
    write_weights(transfer, lambda start, stop: (codes[start:stop], scales[start:stop]), image)
    return image


def activation_bytes(transfer: Transfer, activations: Codes) -> Bytes:
    """Each of the engine's beats starts a transfer."""
    owner, beats = transfer.accelerator, activation_beats(transfer.padded, activations)
    flat = np.pad(beats, ((0, 0), (0, -beats.shape[1] % owner.vector_bytes))).reshape(-1)
    return np.pad(flat, (0, transfer.activation_bytes - len(flat)))


def read_sums(transfer: Transfer, written: Bytes) -> NDArray[np.float32]:
    """[rows], from the `transfer.sum_bytes` that the accelerator wrote."""
    owner = transfer.accelerator
    beats = written.reshape(-1, owner.vector_bytes).view("<f4")
    return beats[:, : owner.engine.scalers].reshape(-1)[: transfer.rows].copy()


def descriptor(
    transfer: Transfer, weights: int, activations: int, sums: int
) -> dict[Register, int]:
    """What to write before `command.submit`, for a job whose parts lie at these addresses."""
    job = transfer.padded
    halve = job.sum_exponent < -SUM_FRACTION_BITS
    return {
        registers.JOB_SHAPE: job.word & 0xFFFF_FFFF,
        registers.JOB_MODE: registers.JOB_MODE.pack(engine=job.word >> 32, halve=halve),
        registers.WEIGHTS_ADDRESS: weights,
        registers.WEIGHTS_LAST_BEAT: transfer.weight_beats - 1,
        registers.ACTIVATIONS_ADDRESS: activations,
        registers.SUMS_ADDRESS: sums,
    }
