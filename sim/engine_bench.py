"""The engine's cocotb regression. `piq-hw verify` runs it."""

from typing import Any

import cocotb
from bench_setup import DESIGN, SETTINGS, native_case, random_for, some_cases
from cocotb.triggers import ClockCycles
from engine_harness import Harness

from piq_hw.cost.cycles import WordSupply, job_cycles
from piq_hw.hardware.job import JOB_FIELDS, pack_job
from piq_hw.simulators import cases


async def started(dut: Any, test: str) -> Harness:
    harness = Harness(dut, DESIGN, random_for(test))
    await harness.start()
    return harness


@cocotb.test()
async def every_format(dut: Any) -> None:
    harness = await started(dut, "every_format")
    await harness.run(cases.every_format(harness.random, DESIGN))


@cocotb.test()
async def odd_shapes(dut: Any) -> None:
    harness = await started(dut, "odd_shapes")
    panel = DESIGN.max_panel_sets * DESIGN.slices
    shapes = [(1, 1), (1, 257), (3, 172), (panel, 1), (panel + 1, 576)]
    await harness.run(native_case(harness.random, *shape) for shape in shapes)


@cocotb.test()
async def random_shapes_back_to_back(dut: Any) -> None:
    harness = await started(dut, "random_shapes_back_to_back")
    chosen = some_cases(harness.random, 8)
    await harness.run(chosen)
    if SETTINGS.ours:
        predicted = [job_cycles(case.job, WordSupply()) for case in chosen]
        assert harness.job_cycles == predicted, f"{harness.job_cycles} cycles, not {predicted}"


@cocotb.test()
async def extreme_values(dut: Any) -> None:
    harness = await started(dut, "extreme_values")
    await harness.run(cases.extreme_cases(DESIGN))


@cocotb.test()
async def idle_inputs(dut: Any) -> None:
    harness = await started(dut, "idle_inputs")
    harness.pause(harness.jobs, harness.activations, harness.weights)
    await harness.run(some_cases(harness.random, 6))


@cocotb.test()
async def back_pressure(dut: Any) -> None:
    harness = await started(dut, "back_pressure")
    harness.pause(harness.sums, harness.weights)
    await harness.run(some_cases(harness.random, 6))


@cocotb.test()
async def long_stall(dut: Any) -> None:
    """The job has more dots than the engine can queue, so the stall must reach the weights."""
    harness = await started(dut, "long_stall")
    case = native_case(harness.random, 300 * DESIGN.accumulators, DESIGN.tile)
    harness.sums.pause = True
    harness.send(case)
    await ClockCycles(dut.clk, 10_000)
    harness.sums.pause = False
    await harness.finish([case])


@cocotb.test()
async def tall_jobs(dut: Any) -> None:
    """An engine that lost a bit of its count of rows would end these jobs after one panel."""
    harness = await started(dut, "tall_jobs")
    case = native_case(harness.random, DESIGN.max_panel_sets * DESIGN.slices, 1)
    panel_bundles = DESIGN.panel_bundles(DESIGN.fold)
    for bit in range(panel_bundles.bit_length() - 1, JOB_FIELDS["last_bundle"]):
        harness.jobs.send_nowait([case.job.word + pack_job(last_bundle=1 << bit)])
        harness.send_input(case)
        await ClockCycles(dut.clk, job_cycles(case.job, WordSupply()) + 5)
        assert harness.sums.empty(), f"a job of {(1 << bit) + case.job.bundles} bundles has ended"
        await harness.reset()


@cocotb.test()
async def reset_in_mid_stream(dut: Any) -> None:
    harness = await started(dut, "reset_in_mid_stream")
    random = harness.random
    # A job this short has each stage of the pipeline busy at one of these moments.
    brief = native_case(random, 1, 1)
    for cycles in range(1, job_cycles(brief.job, WordSupply()), 2):
        harness.send(brief)
        await ClockCycles(dut.clk, cycles)
        await harness.reset()
        await harness.run([brief], settling=2)

    for moment in (0.02, 0.2, 0.45, 0.7, 0.9):
        dropped = native_case(random, 3 * DESIGN.bundle_rows, 300)
        harness.send(dropped)
        cycles = job_cycles(dropped.job, WordSupply())
        await ClockCycles(dut.clk, 1 + int(cycles * (moment + 0.1 * random.random())))
        await harness.reset()
        await harness.run(some_cases(random, 1, 60))

    harness.sums.pause = True
    harness.send(dropped)
    await ClockCycles(dut.clk, 2 * cycles)
    await harness.reset()
    harness.sums.pause = False
    await harness.run(some_cases(random, 1, 60))


@cocotb.test()
async def refused_jobs(dut: Any) -> None:
    if not hasattr(dut, "refused"):
        raise AssertionError("there is no port refused")
    harness = await started(dut, "refused_jobs")
    for word in cases.unrunnable_words(DESIGN):
        # The next job's input waits meanwhile, and the refused one must take none of it.
        case = native_case(harness.random, 2, 3)
        harness.jobs.send_nowait([word])
        harness.send_input(case)
        await ClockCycles(dut.clk, 10)
        assert dut.refused.value == 1, f"job {word:#x} was not refused"
        harness.jobs.send_nowait([case.job.word])
        await harness.finish([case])
        assert dut.refused.value == 0, "refused stays set after a good job"
