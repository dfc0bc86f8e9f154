"""The accelerator's cocotb regression. `piq-hw verify` runs it."""

from collections.abc import Iterator
from typing import Any

import cocotb
import numpy as np
from accelerator_harness import Harness, Placed
from bench_setup import DESIGN, SETTINGS, native_case, random_for, some_cases
from cocotb.triggers import RisingEdge

from piq_hw.hardware import registers
from piq_hw.hardware.accelerator import VECTOR_BURST_BEATS, Accelerator, Transfer
from piq_hw.hardware.job import JOB_FIELDS, pack_job
from piq_hw.hardware.registers import INTERRUPTS, QUEUE_JOBS, Error
from piq_hw.simulators import cases
from piq_hw.simulators.cases import Case

assert isinstance(SETTINGS.design, Accelerator)
ACCELERATOR = SETTINGS.design
_COUNTERS = (registers.JOBS_DONE, registers.BUSY_CYCLES, registers.STALLED_CYCLES)
_IDLE = {"busy": 0, "full": 0, "done": 0, "error": 0}


async def started(dut: Any, test: str, *, pausing: bool = True) -> Harness:
    harness = Harness(dut, ACCELERATOR, random_for(test))
    await harness.start()
    await harness.move_regions()
    if pausing:
        harness.pause_everything()
    return harness


def tiny_case(random: np.random.Generator) -> Case:
    return native_case(random, 2, 3)


def case_of_beats(random: np.random.Generator, beats: int, columns: int = 40) -> Case:
    """The least with so many beats of weights."""
    rows = DESIGN.bundle_rows
    while Transfer(ACCELERATOR, DESIGN.format, rows, columns).weight_beats < beats:
        rows += DESIGN.bundle_rows
    return native_case(random, rows, columns)


async def fails(harness: Harness, error: Error, job: Placed, changes: Any = None) -> None:
    await harness.submit(job, changes)
    await harness.recover_from(error)


async def works(harness: Harness) -> None:
    await harness.run([tiny_case(harness.random)])


@cocotb.test()
async def axi_registers(dut: Any) -> None:
    harness = await started(dut, "axi_registers", pausing=False)
    await harness.reset()
    wanted = dict.fromkeys(range(0, 1 << registers.ADDRESS_BITS, 4), 0)
    wanted[registers.IDENTITY.offset] = registers.IDENTITY_WORD
    wanted[registers.DESIGN.offset] = ACCELERATOR.signature
    high = (1 << ACCELERATOR.address_bits - 32) - 1
    kept = {INTERRUPTS: 0b11, registers.WEIGHTS_HIGH: high, registers.VECTORS_HIGH: high}
    masks = {register.offset: mask for register, mask in kept.items()}

    async def read_all() -> None:
        reads = {offset: cocotb.start_soon(harness.read(offset)) for offset in wanted}
        for offset, read in reads.items():
            assert (got := await read) == wanted[offset], f"register {offset:#x} is {got:#x}"

    await read_all()
    for ones in (True, False):
        for offset in harness.random.permutation(list(wanted)).tolist():
            if offset != registers.COMMAND.offset:
                value = int(harness.random.integers(1 << 32)) | masks.get(offset, 0) * ones
                await harness.write(offset, value)
                wanted[offset] = value & masks[offset] if offset in masks else wanted[offset]
        await harness.wait(1)
        await read_all()
        harness.pause_everything()
    assert not dut.irq.value


@cocotb.test()
async def axi_queued_jobs(dut: Any) -> None:
    """Their words may span beats, and their last bursts are mostly short."""
    harness = await started(dut, "axi_queued_jobs")
    chosen = some_cases(harness.random, 2 * QUEUE_JOBS + 2, 100)
    chosen[1] = case_of_beats(harness.random, 400)
    await harness.run(chosen)
    assert await harness.read(registers.JOBS_DONE) == len(chosen)


@cocotb.test()
async def axi_burst_edges(dut: Any) -> None:
    """Bursts that end and start at 4 KiB and at higher boundaries; last ones of many lengths."""
    harness = await started(dut, "axi_burst_edges", pausing=False)
    random, burst = harness.random, ACCELERATOR.burst_beats
    for across in (max(4096, ACCELERATOR.stripe_bytes), 1 << 31):
        tall = native_case(random, 2 * VECTOR_BURST_BEATS * DESIGN.scalers, 2)
        for case in (tall, case_of_beats(random, burst + 1, 512)):
            await harness.run([case], across=across)
    await harness.run(case_of_beats(random, beats, 1) for beats in (1, burst - 1, burst, burst + 1))


@cocotb.test()
async def axi_skewed_ports(dut: Any) -> None:
    """Each port in turn is silent. The others must read ahead, but only as far as there is room."""
    harness = await started(dut, "axi_skewed_ports", pausing=False)
    depth, burst = ACCELERATOR.beat_queue_depth, ACCELERATOR.burst_beats
    for reader in harness.weights:
        job = harness.place(case_of_beats(harness.random, depth + 2 * burst))
        reader.r_channel.pause = True
        await harness.submit(job)
        await harness.wait(depth + 100)
        for channel in harness.asked[1:]:
            assert depth - burst <= burst * len(channel.passed) <= depth, f"{channel.name}"
        reader.r_channel.pause = False
        await harness.finish([job])

    # Without activations the engine stops, and so the queues of weights fill.
    job = harness.place(case_of_beats(harness.random, 3 * depth, DESIGN.max_columns // 2))
    harness.vectors.r_channel.pause = True
    await harness.submit(job)
    await harness.wait(4 * depth)
    assert VECTOR_BURST_BEATS * len(harness.asked[0].passed) <= ACCELERATOR.vector_window
    harness.vectors.r_channel.pause = False
    await harness.finish([job])


@cocotb.test()
async def axi_long_stall(dut: Any) -> None:
    """Each channel of the writes stops, with more sums to come than the accelerator holds."""
    harness = await started(dut, "axi_long_stall", pausing=False)
    writer, most = harness.writer, 2 * ACCELERATOR.vector_window + 6 * VECTOR_BURST_BEATS
    for channel, beats, cycles in (
        (writer.w_channel, 6 * VECTOR_BURST_BEATS, 10_000),
        (writer.aw_channel, 2 * VECTOR_BURST_BEATS + 1, 0),
        (writer.b_channel, most, 0),
    ):
        job = harness.place(native_case(harness.random, beats * DESIGN.scalers, 2))
        channel.pause = True
        await harness.submit(job)
        await harness.wait(cycles or job.cycles)
        assert (await harness.status())["busy"], "the job ended before its sums were written"
        assert VECTOR_BURST_BEATS * len(harness.announced.passed) < most
        channel.pause = False
        await harness.finish([job])


@cocotb.test()
async def axi_rounding(dut: Any) -> None:
    harness = await started(dut, "axi_rounding", pausing=False)
    *_, widest, _ = cases.extreme_cases(DESIGN)
    await harness.run([*cases.rounding_cases(harness.random, DESIGN), widest])


@cocotb.test()
async def axi_interrupt(dut: Any) -> None:
    harness = await started(dut, "axi_interrupt")
    for done, error in ((1, 0), (0, 1), (1, 1), (0, 0)):
        await harness.write(INTERRUPTS, INTERRUPTS.pack(done=done, error=error))
        job = harness.place(tiny_case(harness.random))
        await harness.submit(job)
        assert not dut.irq.value, "irq came before the job had ended"
        if done:
            await RisingEdge(dut.irq)
            harness.check_quiet()
        await harness.finish([job])
        assert dut.irq.value == done
        await harness.command("acknowledge")
        assert await harness.status() == _IDLE and not dut.irq.value

        await harness.command("abort")
        assert await harness.until_clear("busy") == _IDLE | {"error": Error.ABORTED}
        await harness.command("acknowledge")
        assert (await harness.status())["error"] and dut.irq.value == error
        await harness.recover_from(Error.ABORTED)


@cocotb.test()
async def axi_counters(dut: Any) -> None:
    harness = await started(dut, "axi_counters", pausing=False)
    await harness.write(INTERRUPTS, INTERRUPTS.pack(done=1))
    job = harness.place(native_case(harness.random, 2 * DESIGN.bundle_rows, 40))
    counts = []
    for held in (300, 1397):
        harness.weights[-1].r_channel.pause = True
        await harness.submit(job)
        submitted = harness.cycle
        await harness.wait(held)
        harness.weights[-1].r_channel.pause = False
        await RisingEdge(dut.irq)
        took = harness.cycle - submitted
        await harness.finish([job])
        await harness.wait(50)
        jobs, busy, stalled = [await harness.read(counter) for counter in _COUNTERS]
        assert jobs == 1 and took - 8 < busy <= took, f"{jobs} jobs in {busy} of {took} cycles"
        assert held - 100 < stalled <= busy - job.transfer.padded.weight_words
        counts.append((busy - held, stalled - held))
        await harness.command("acknowledge")
        await harness.command("clear_counters")
        assert [await harness.read(counter) for counter in _COUNTERS] == [0, 0, 0]
    assert counts[0] == counts[1], "a longer wait did not add just its cycles"


@cocotb.test()
async def axi_refused_job(dut: Any) -> None:
    harness = await started(dut, "axi_refused_job")
    job = harness.place(tiny_case(harness.random))
    for word in cases.unrunnable_words(DESIGN):
        shape, mode = word & 0xFFFF_FFFF, registers.JOB_MODE.pack(engine=word >> 32)
        await fails(
            harness, Error.REFUSED, job, {registers.JOB_SHAPE: shape, registers.JOB_MODE: mode}
        )

    # Neither a job behind the bad one may run, nor one that comes before the recovery.
    await harness.submit(job, {registers.JOB_MODE: 0})
    await harness.submit(job)
    await harness.until_clear("busy")
    harness.forget_bursts()
    await harness.submit(job)
    await harness.command("abort")
    await harness.wait(40)
    assert not any(channel.passed for channel in harness.asked), "a job ran despite the error"
    await harness.recover_from(Error.REFUSED)
    assert await harness.read(registers.JOBS_DONE) == 0 and await harness.status() == _IDLE
    await works(harness)


@cocotb.test()
async def axi_misaligned_address(dut: Any) -> None:
    harness = await started(dut, "axi_misaligned_address", pausing=False)
    job = harness.place(tiny_case(harness.random))
    for register, unit in (
        (registers.WEIGHTS_ADDRESS, ACCELERATOR.stripe_bytes),
        (registers.ACTIVATIONS_ADDRESS, ACCELERATOR.vector_burst_bytes),
        (registers.SUMS_ADDRESS, ACCELERATOR.vector_burst_bytes),
    ):
        for bit in range(unit.bit_length() - 1):
            await harness.submit(job, {register: job.descriptor[register] | 1 << bit})
            await harness.until_clear("busy")
            assert not any(channel.passed for channel in harness.asked), "it was used"
            await harness.recover_from(Error.MISALIGNED)
    await works(harness)


def wrong_lengths(job: Placed) -> Iterator[dict[registers.Register, int]]:
    """One beat too few, and each high bit of either count: none may be lost."""
    last_beat, shape = registers.WEIGHTS_LAST_BEAT, registers.JOB_SHAPE
    yield {last_beat: job.descriptor[last_beat] - 1}
    # A few beats too many are taken for padding.
    padding = 4 + ACCELERATOR.word_queue_depth * DESIGN.word_bytes // ACCELERATOR.beat_bytes
    for bit in range(padding.bit_length(), 32):
        yield {last_beat: job.descriptor[last_beat] + (1 << bit)}
    for bit in range(ACCELERATOR.beat_bytes.bit_length(), JOB_FIELDS["last_bundle"], 4):
        yield {shape: job.descriptor[shape] + pack_job(last_bundle=1 << bit)}


@cocotb.test()
async def axi_wrong_length(dut: Any) -> None:
    harness = await started(dut, "axi_wrong_length", pausing=False)
    job = harness.place(case_of_beats(harness.random, 2, 1))
    for changes in wrong_lengths(job):
        await harness.submit(job, changes)
        harness.allow(4 * ACCELERATOR.beat_queue_depth)
        await harness.recover_from(Error.LENGTH)
    assert await harness.read(registers.JOBS_DONE) == 0
    await works(harness)


@cocotb.test()
async def axi_bus_errors(dut: Any) -> None:
    """At the first and the last beat of each port."""
    harness = await started(dut, "axi_bus_errors")
    own, random = ACCELERATOR, harness.random
    job = harness.place(native_case(random, 2 * VECTOR_BURST_BEATS * DESIGN.scalers, 2))
    stripes, beat = divmod(job.transfer.weight_beats - 1, own.burst_beats)
    last_weights = stripes * own.stripe_bytes + beat * own.port_bytes
    faults: list[tuple[Any, int, int]] = [
        (harness.writer, job.sums, job.transfer.sum_bytes - own.vector_bytes),
        (harness.vectors, job.activations, (own.tile_transfers - 1) * own.vector_bytes),
    ]
    for port, reader in enumerate(harness.weights):
        faults += [(reader, job.weights + port * own.burst_beats * own.port_bytes, last_weights)]
    for model, start, last in faults:
        for model.broken in (start, start + last):
            await fails(harness, Error.WRITE if model is harness.writer else Error.READ, job)
        await works(harness)
    assert await harness.read(registers.JOBS_DONE) == len(faults)


@cocotb.test()
async def axi_full_queue(dut: Any) -> None:
    harness = await started(dut, "axi_full_queue", pausing=False)
    for too_much in (None, registers.COMMAND, registers.JOB_SHAPE):
        harness.vectors.r_channel.pause = True
        jobs = [harness.place(tiny_case(harness.random)) for _ in range(1 + QUEUE_JOBS)]
        for job in jobs:
            assert not (await harness.status())["full"]
            await harness.submit(job)
        assert (await harness.status())["full"]
        if too_much:
            await harness.write(too_much, registers.COMMAND.pack(submit=1))
            await harness.wait(100)
            assert (await harness.status())["error"] == 0, (
                "the error showed before the buses were quiet"
            )
        harness.vectors.r_channel.pause = False
        await (harness.recover_from(Error.OVERFLOW) if too_much else harness.finish(jobs))
    await works(harness)


@cocotb.test()
async def axi_abort(dut: Any) -> None:
    """In each cycle as a job loads and starts, then at later points."""
    harness = await started(dut, "axi_abort", pausing=False)
    random = harness.random
    job = harness.place(native_case(random, 3 * VECTOR_BURST_BEATS * DESIGN.scalers, 2))
    for cycles in (*range(1, 14), *(int(job.cycles * part) for part in (0.2, 0.4, 0.6, 0.8))):
        await harness.submit(job)
        await harness.wait(cycles)
        await harness.command("abort")
        await harness.recover_from(Error.ABORTED)
        if cycles >= 13:
            await works(harness)
            harness.pause_everything()

    # It must not wait for the rest of a long job.
    await harness.submit(job, {registers.WEIGHTS_LAST_BEAT: 1 << 30, registers.JOB_SHAPE: 1 << 19})
    await harness.wait(100)
    await harness.command("abort")
    harness.allow(16 * ACCELERATOR.beat_queue_depth)
    await harness.recover_from(Error.ABORTED)
    await works(harness)


@cocotb.test()
async def axi_reset_in_mid_stream(dut: Any) -> None:
    harness = await started(dut, "axi_reset_in_mid_stream", pausing=False)
    random = harness.random
    for moment in (0.0, 0.1, 0.3, 0.5, 0.7, 1.5, None):
        job = harness.place(native_case(random, 2 * VECTOR_BURST_BEATS * DESIGN.scalers, 2))
        await harness.write(INTERRUPTS, INTERRUPTS.pack(done=1, error=1))
        await harness.submit(job)
        await harness.submit(job, None if moment else {registers.JOB_MODE: 0})
        await harness.wait(1 + int(job.cycles * (2 if moment is None else moment)))
        await harness.reset()
        assert await harness.status() == _IDLE and not dut.irq.value
        assert not any([await harness.read(register) for register in (INTERRUPTS, *_COUNTERS)])
        await works(harness)
        await harness.move_regions()
