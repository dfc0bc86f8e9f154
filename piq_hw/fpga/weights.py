"""The weight image: a directory for the driver, then each job's stream, aligned to bursts."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import InputError
from piq_hw.hardware import registers
from piq_hw.hardware.accelerator import Accelerator, Transfer
from piq_hw.hardware.design import round_up
from piq_hw.hardware.image import PlannedJob, Read, descriptor, write_weights
from piq_hw.hardware.stream import Bytes
from piq_hw.runtime.layout import word_fields

MAGIC = int.from_bytes(b"PIQW", "little")
VERSION = 1
MAX_BYTES = (1 << 32) - 1
NO_JOB = 0xFFFF_FFFF


def _words(names: str) -> np.dtype[np.void]:
    return np.dtype(word_fields(names))


HEADER = _words(
    "magic version checksum design directory_bytes image_bytes weights_checksum matrices jobs "
    "weight_alignment vector_alignment vector_bytes tile beat_bytes beat_stride beat_sums "
    "sums_stride fingerprint"
)
CHECKED_FROM = 3 * 4
"""The checksum covers the directory from the field after its own."""
MATRIX = _words("job row")
JOB = _words("rows columns shape mode offset last_beat activation_bytes sum_bytes")


class WeightImage:
    """Where everything goes, from shapes alone. The driver knows a matrix by its `numbers`."""

    def __init__(
        self, accelerator: Accelerator, jobs: Sequence[PlannedJob], numbers: Mapping[str, int]
    ) -> None:
        self.accelerator, self.jobs, self._numbers = accelerator, jobs, numbers
        self._matrices = max(numbers.values()) + 1
        self.directory_bytes = (
            HEADER.itemsize + self._matrices * MATRIX.itemsize + len(jobs) * JOB.itemsize
        )
        start = round_up(self.directory_bytes, accelerator.stripe_bytes)
        *self.offsets, self.size = accumulate(
            (job.transfer.weight_bytes for job in jobs), initial=start
        )
        self.vector_bytes = max(j.transfer.activation_bytes + j.transfer.sum_bytes for j in jobs)

    def write(self, image: Bytes, read: Read, fingerprint: int = 0) -> None:
        """Fill `size` bytes. The runtime compares the `fingerprint` with its image's."""
        for offset, piece in self.pieces(read, fingerprint):
            image[offset:][: len(piece)] = piece

    def pieces(self, read: Read, fingerprint: int = 0) -> Iterator[tuple[int, Bytes]]:
        """With their offsets: each job's stream, and last all that lies before the first."""
        if self.size > MAX_BYTES:
            raise InputError(
                f"the weights take {self.size / 1e9:.1f} GB, and the accelerator reads within "
                "4 GiB. Use a narrower format or a smaller model."
            )
        gap = bytes(self.offsets[0] - self.directory_bytes)
        checksum = zlib.crc32(gap)
        for job, offset in zip(self.jobs, self.offsets, strict=True):
            stream = np.zeros(job.transfer.weight_bytes, np.uint8)
            write_weights(job.transfer, partial(job.rows, read), stream)
            checksum = zlib.crc32(stream.data, checksum)
            yield offset, stream
        header = self._header()
        header["weights_checksum"], header["fingerprint"] = checksum, fingerprint
        records = [
            job_record(j.transfer, at) for j, at in zip(self.jobs, self.offsets, strict=True)
        ]
        tables = self._matrix_table().tobytes() + np.array(records, JOB).tobytes()
        header["checksum"] = zlib.crc32(header.tobytes()[CHECKED_FROM:] + tables)
        yield 0, np.frombuffer(header.tobytes() + tables + gap, np.uint8)

    def _header(self) -> NDArray[np.void]:
        owner, header = self.accelerator, np.zeros((), HEADER)
        for name, value in {
            "magic": MAGIC,
            "version": VERSION,
            "design": owner.signature,
            "directory_bytes": self.directory_bytes,
            "image_bytes": self.size,
            "matrices": self._matrices,
            "jobs": len(self.jobs),
            "weight_alignment": owner.stripe_bytes,
            "vector_alignment": owner.vector_burst_bytes,
            "vector_bytes": self.vector_bytes,
            "tile": owner.engine.tile,
            "beat_bytes": owner.engine.tables,
            "beat_stride": owner.activation_chunks * owner.vector_bytes,
            "beat_sums": owner.engine.scalers,
            "sums_stride": owner.vector_bytes,
        }.items():
            header[name] = value
        return header

    def _matrix_table(self) -> NDArray[np.void]:
        table = np.array([(NO_JOB, 0)] * self._matrices, MATRIX)
        for number, job in enumerate(self.jobs):
            row = 0
            for share in job.shares:
                if share.start == 0:
                    table[self._numbers[share.name]] = number, row
                row += share.stop - share.start
        return table


def job_record(transfer: Transfer, offset: int) -> tuple[int, ...]:
    """The fields of `JOB`."""
    words = descriptor(transfer, offset, 0, 0)
    return (
        transfer.rows,
        transfer.columns,
        words[registers.JOB_SHAPE],
        words[registers.JOB_MODE],
        offset,
        words[registers.WEIGHTS_LAST_BEAT],
        transfer.activation_bytes,
        transfer.sum_bytes,
    )
