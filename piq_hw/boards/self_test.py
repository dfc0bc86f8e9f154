"""The commands that a board runs from its ROM: one job, from its own memory, against known sums."""

import numpy as np

from piq_hw.boards import flash_commands, jobs, protocol
from piq_hw.boards.plan import Plan
from piq_hw.boards.protocol import PAGE, Command, Condition, Space, Verdict
from piq_hw.errors import InputError
from piq_hw.formats.catalogue import get_format
from piq_hw.hardware.accelerator import FLOAT_BYTES

TEXTS = {Verdict.PASSED: b"piq-hw self-test passed\r\n", Verdict.FAILED: b"piq-hw FAILED\r\n"}
_COLUMNS = 64


def self_test_sample(plan: Plan) -> jobs.Sample:
    """The same for all accelerators of one signature, whichever format named them."""
    own = plan.accelerator
    return jobs.sample(own.job(get_format("piq3"), own.engine.bundle_rows, _COLUMNS), seed=1)


def self_test_address(plan: Plan) -> int:
    """The end of a RAM. The flash's addresses wrap around to the sector before the weights."""
    size, stripe = self_test_sample(plan).transfer.weight_bytes, plan.accelerator.stripe_bytes
    room = flash_commands.SECTOR if plan.in_flash else plan.weight_bytes
    if size > room:
        raise InputError(
            f"the self-test of this engine needs {size:,} bytes of {plan.memory_name}, and has "
            f"{room:,}. Choose fewer --lanes."
        )
    if plan.in_flash:
        return flash_commands.CHIP_BYTES - flash_commands.SECTOR
    return (room - size) // stripe * stripe


def self_test_script(plan: Plan) -> bytes:
    sample, address = self_test_sample(plan), self_test_address(plan)
    transfer, scalers = sample.transfer, plan.accelerator.engine.scalers
    plan.accelerator.max_rows(transfer.format, transfer.columns)  # refuses too small a vector RAM
    beats = sample.sums.astype("<f4").view(np.uint8).reshape(-1, scalers * FLOAT_BYTES)
    sums = np.pad(beats, ((0, 0), (0, plan.accelerator.vector_bytes - beats.shape[1]))).tobytes()

    commands = protocol.write(Space.VERDICT, 0, bytes([Verdict.NONE]))
    if plan.in_flash:
        commands += flash_commands.prepare() + _program_unless_there(address, sample.weights)
    else:
        commands += protocol.write(Space.WEIGHTS, address, sample.weights)
    # An earlier run's sums must not pass this one.
    commands += protocol.write(Space.VECTORS, transfer.activation_bytes, bytes([sums[0] ^ 0xFF]))
    commands += jobs.run_job(
        plan.accelerator, jobs.LoadedJob.of(transfer, address), sample.activations
    )
    commands += _compare(Space.VECTORS, transfer.activation_bytes, sums)
    for verdict, when in zip(TEXTS, (Condition.MATCHED, Condition.MISMATCHED), strict=True):
        commands += protocol.write(Space.VERDICT, 0, bytes([verdict]), when)
        commands += protocol.write(Space.TEXT, 0, TEXTS[verdict], when)
    # The loader fetches one byte past the STOP.
    return b"".join(command.code for command in [*commands, protocol.stop()]) + bytes(2)


def _compare(space: Space, address: int, expected: bytes) -> list[Command]:
    reads = protocol.read(space, address, len(expected))
    return reads + protocol.write(Space.CHECK, 0, protocol.crc(expected))


def _program_unless_there(address: int, weights: bytes) -> list[Command]:
    """Flash wears out, so it is written only at the first start."""
    commands = _compare(Space.WEIGHTS, address, weights)
    commands += flash_commands.erase(address, Condition.MISMATCHED)
    for start in range(0, len(weights), PAGE):
        page = weights[start : start + PAGE]
        commands += flash_commands.program(address + start, page, Condition.MISMATCHED)
    return commands
