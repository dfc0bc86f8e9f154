"""One job as the loader's commands, and seeded jobs with the reference's sums."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from piq_hw.boards import protocol
from piq_hw.boards.protocol import Command, Condition, Space
from piq_hw.fpga.weights import job_record
from piq_hw.hardware import image, registers
from piq_hw.hardware.accelerator import Accelerator, Transfer
from piq_hw.hardware.registers import Register
from piq_hw.hardware.stream import Codes
from piq_hw.reference.product import exact_sums
from piq_hw.simulators.cases import random_activations, random_weights


@dataclass(frozen=True)
class LoadedJob:
    """A matrix in the board's memory, as a weight image's directory describes it."""

    rows: int
    columns: int
    shape: int
    mode: int
    offset: int
    last_beat: int
    activation_bytes: int
    sum_bytes: int

    @classmethod
    def of(cls, transfer: Transfer, address: int) -> "LoadedJob":
        return cls(*job_record(transfer, address))


@dataclass(frozen=True)
class Sample:
    transfer: Transfer
    weights: bytes
    activations: Codes
    sums: NDArray[np.float32]


def sample(transfer: Transfer, seed: int) -> Sample:
    random = np.random.default_rng(seed)
    codes, scales = random_weights(random, transfer.format, transfer.rows, transfer.columns)
    activations = random_activations(random, transfer.columns)
    streamed = transfer.weight_beats * transfer.accelerator.beat_bytes
    return Sample(
        transfer,
        image.weight_bytes(transfer, codes, scales)[:streamed].tobytes(),
        activations,
        exact_sums(transfer.format, codes, scales, activations).astype(np.float32),
    )


def set_register(register: Register, value: int) -> list[Command]:
    word = value.to_bytes(4, "little")
    return protocol.write(Space.REGISTERS, register.offset, word, Condition.ONCE)


def run_job(accelerator: Accelerator, job: LoadedJob, activations: Codes) -> list[Command]:
    """The activations go to address 0 of the vectors, and the sums follow them."""
    shape = accelerator.job(accelerator.engine.format, 1, job.columns)
    commands = protocol.write(
        Space.VECTORS, 0, image.activation_bytes(shape, activations).tobytes()
    )
    for register, value in (
        (registers.COMMAND, registers.COMMAND.pack(recover=1, acknowledge=1)),
        (registers.JOB_SHAPE, job.shape),
        (registers.JOB_MODE, job.mode),
        (registers.WEIGHTS_ADDRESS, job.offset),
        (registers.WEIGHTS_LAST_BEAT, job.last_beat),
        (registers.ACTIVATIONS_ADDRESS, 0),
        (registers.SUMS_ADDRESS, job.activation_bytes),
        (registers.COMMAND, registers.COMMAND.pack(submit=1)),
    ):
        commands += set_register(register, value)
    busy = registers.STATUS.pack(busy=1)
    return commands + protocol.wait(Space.REGISTERS, registers.STATUS.offset, busy)
