"""A small board, seen from its host."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from piq_hw.boards import flash_commands, jobs, protocol
from piq_hw.boards.images import read_image
from piq_hw.boards.jobs import LoadedJob
from piq_hw.boards.link import Link, Port
from piq_hw.boards.plan import Plan, plan_board
from piq_hw.boards.protocol import PAGE, Space, Verdict
from piq_hw.boards.self_test import self_test_address, self_test_sample
from piq_hw.errors import InputError, ToolError
from piq_hw.hardware import image, registers
from piq_hw.hardware.accelerator import Accelerator, Transfer
from piq_hw.hardware.design import Design
from piq_hw.hardware.registers import ERROR_TEXTS, Error, Register
from piq_hw.hardware.stream import Codes
from piq_hw.targets.loading import TargetLike, load_fpga_target
from piq_hw.toolchain.programs import require_module

Progress = Callable[[str, int, int], None]

_SILENCE_SECONDS = 0.15
_PIECE_BYTES = 4 * flash_commands.SECTOR


class Connection:
    """Refuses a board whose accelerator is not the plan's."""

    def __init__(self, port: Port, plan: Plan) -> None:
        self.plan, self.link = plan, Link(port, plan.board.frame_bytes)
        if self.register(registers.DESIGN) != plan.accelerator.signature:
            raise InputError(
                f"the board runs another design than {plan.accelerator.describe()}.\n"
                "Give the options that its bitstream was written with."
            )

    def register(self, register: Register) -> int:
        word = self.link.send(protocol.read(Space.REGISTERS, register.offset, 4))
        return int.from_bytes(word, "little")

    def set_register(self, register: Register, value: int) -> None:
        self.link.send(jobs.set_register(register, value))

    def self_test(self) -> bool:
        """Run it again. The weights that it writes over are put back."""
        address = self_test_address(self.plan)
        size = 0 if self.plan.in_flash else len(self_test_sample(self.plan).weights)
        kept = self.link.send(protocol.read(Space.WEIGHTS, address, size))
        self.link.start_self_test()
        restore = protocol.write(Space.WEIGHTS, address, kept)
        (verdict,) = self.link.send(restore + protocol.read(Space.VERDICT, 0, 1))
        return verdict == Verdict.PASSED

    def read_weights(self, address: int, size: int) -> bytes:
        self.plan.check_room(address, size)
        return self.link.send(protocol.read(Space.WEIGHTS, address, size))

    def load(self, weights: bytes, address: int = 0, progress: Progress | None = None) -> None:
        """Write weights and read them back. Flash is erased in whole sectors of 4 KiB."""
        self.plan.check_room(address, len(weights))
        if self.plan.in_flash and address % flash_commands.SECTOR:
            raise InputError(f"weights in flash start at a multiple of 4,096, not at {address:,}.")
        starts = range(0, len(weights), _PIECE_BYTES)
        for start in starts:
            if progress:
                progress("Writing", start, 2 * len(weights))
            self._write(address + start, weights[start : start + _PIECE_BYTES])
        # Only once all is written does a fault in the memory's addresses show.
        for start in starts:
            if progress:
                progress("Reading back", len(weights) + start, 2 * len(weights))
            piece = weights[start : start + _PIECE_BYTES]
            found = self.read_weights(address + start, len(piece))
            if found != piece:
                first = next(n for n in range(len(piece)) if found[n] != piece[n])
                raise ToolError(
                    f"the {self.plan.memory_name} lost what was written to it, first at byte "
                    f"{address + start + first:,}. Check the board's power supply."
                )

    def load_image(
        self, path: str | os.PathLike[str], progress: Progress | None = None
    ) -> list[LoadedJob]:
        """Load a file of `piq-hw weights`, and give its jobs in the model's order."""
        weights, stored = read_image(Path(path), self.plan)
        self.load(weights, progress=progress)
        return stored

    def run(self, job: LoadedJob, activations: Codes) -> NDArray[np.float32]:
        """Each row's sum of levels x activations x scales, rounded once."""
        own, activations = self.plan.accelerator, np.asarray(activations)
        if activations.dtype != np.int8 or activations.shape != (job.columns,):
            raise InputError(
                f"the job takes {job.columns:,} int8 activations, not {activations.dtype} of shape "
                f"{activations.shape}."
            )
        self._check_job(job)
        reply = self.link.send(
            jobs.run_job(own, job, activations)
            + protocol.read(Space.REGISTERS, registers.STATUS.offset, 1)
            + protocol.read(Space.VECTORS, job.activation_bytes, job.sum_bytes)
        )
        status = registers.STATUS.unpack(reply[0])
        if status["error"] or not status["done"]:
            cause = ERROR_TEXTS[Error(status["error"])] if status["error"] else "it never ended"
            raise ToolError(f"the board could not run the job: {cause}.")
        shape = own.job(own.engine.format, job.rows, job.columns)
        return image.read_sums(shape, np.frombuffer(reply, np.uint8, offset=1))

    def check(self, transfer: Transfer, seed: int = 0) -> int:
        """Load a random job at address 0 and run it. Counts sums that are not the reference's."""
        job = LoadedJob.of(transfer, 0)
        self._check_job(job)
        sample = jobs.sample(transfer, seed)
        self.load(sample.weights)
        sums = self.run(job, sample.activations)
        return int(np.count_nonzero(sums.view(np.uint32) != sample.sums.view(np.uint32)))

    def _write(self, address: int, weights: bytes) -> None:
        if not self.plan.in_flash:
            self.link.send(protocol.write(Space.WEIGHTS, address, weights))
            return
        groups = []
        for start in range(0, len(weights), PAGE):
            if start % flash_commands.SECTOR == 0:
                groups.append(flash_commands.erase(address + start))
            groups.append(flash_commands.program(address + start, weights[start : start + PAGE]))
        self.link.send_groups(groups)

    def _check_job(self, job: LoadedJob) -> None:
        own = self.plan.accelerator
        self.plan.check_room(job.offset, (job.last_beat + 1) * own.beat_bytes)
        if job.activation_bytes + job.sum_bytes > self.plan.vector_bytes:
            most = own.max_rows(own.engine.format, job.columns)
            raise InputError(
                f"the board's RAM for vectors holds the sums of {most:,} rows, not {job.rows:,}. "
                "Split the matrix into several jobs."
            )


@contextmanager
def open_board(
    port: str, design: Design | Accelerator, target: TargetLike, *, on_chip: bool = False
) -> Iterator[Connection]:
    """Connect to a board on a serial port, such as /dev/ttyUSB0 or COM3."""
    plan = plan_board(design, load_fpga_target(target), on_chip=on_chip)
    require_module("serial")
    import serial

    # A frame is still on its way when a write returns.
    timeout = _SILENCE_SECONDS + 20 * plan.board.frame_bytes / plan.baud
    try:
        with serial.Serial(port, plan.baud, timeout=timeout, write_timeout=20 * timeout) as line:
            yield Connection(line, plan)
    except serial.SerialException as error:
        raise InputError(
            f"cannot use the port {port}: {error.strerror or error}\n"
            "`python -m serial.tools.list_ports` lists the ports."
        ) from error
