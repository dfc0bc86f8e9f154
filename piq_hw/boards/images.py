"""Reading a file of `piq-hw weights`, before any of it goes to a board."""

import zlib
from pathlib import Path

import numpy as np

from piq_hw.boards.jobs import LoadedJob
from piq_hw.boards.plan import Plan
from piq_hw.errors import InputError
from piq_hw.fpga.weights import CHECKED_FROM, HEADER, JOB, MAGIC, MATRIX, VERSION


def read_image(path: Path, plan: Plan) -> tuple[bytes, list[LoadedJob]]:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Name one that `piq-hw weights` wrote.")
    with path.open("rb") as file:
        start = file.read(HEADER.itemsize)
    header = np.frombuffer(start.ljust(HEADER.itemsize, b"\0"), HEADER)[0]
    if (header["magic"], header["version"]) != (MAGIC, VERSION):
        raise InputError(f"{path} is not a weight image. Write one with `piq-hw weights`.")
    if header["design"] != plan.accelerator.signature:
        raise InputError(
            f"{path} is for another design than {plan.accelerator.describe()}.\n"
            "Give `piq-hw weights` the same target and sizes, and --on-chip or --off-chip."
        )
    plan.check_room(0, path.stat().st_size)
    weights, end = path.read_bytes(), int(header["directory_bytes"])
    view = memoryview(weights)
    checksums = zlib.crc32(view[CHECKED_FROM:end]), zlib.crc32(view[end:])
    jobs_start = HEADER.itemsize + int(header["matrices"]) * MATRIX.itemsize
    if checksums != (header["checksum"], header["weights_checksum"]) or not (
        jobs_start + int(header["jobs"]) * JOB.itemsize == end <= len(weights)
    ):
        raise InputError(f"{path} is damaged or cut short. Write it again with `piq-hw weights`.")
    records = np.frombuffer(view[jobs_start:end], JOB).tolist()
    return weights, [LoadedJob(*record) for record in records]
