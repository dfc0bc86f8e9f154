"""The engine's cocotb regression. `piq-hw verify` runs it."""

import zlib
from pathlib import Path
from typing import Any

import cocotb
import msgspec
import numpy as np
from cocotb.triggers import ClockCycles
from engine_harness import Harness

from piq_hw.cost.cycles import WordSupply, job_cycles
from piq_hw.engines.regression import SETTINGS_FILE, BenchSettings
from piq_hw.formats.catalogue import list_formats
from piq_hw.hardware.job import Job, pack_job
from piq_hw.simulators import cases
from piq_hw.simulators.cases import Case, random_case, random_job

SETTINGS = msgspec.json.decode(Path(SETTINGS_FILE).read_bytes(), type=BenchSettings)
DESIGN = SETTINGS.design


async def started(dut: Any, test: str) -> Harness:
    """Each test has its own stimulus, whichever others run."""
    harness = Harness(
        dut, DESIGN, np.random.default_rng([SETTINGS.seed, zlib.crc32(test.encode())])
    )
    await harness.start()
    return harness


def some_cases(random: np.random.Generator, count: int, words: int = 200) -> list[Case]:
    """Every other one is in the design's own format."""
    others = list_formats()
    formats = [
        others[random.integers(len(others))] if n % 2 else DESIGN.format for n in range(count)
    ]
    return [random_case(random, random_job(random, DESIGN, format, words)) for format in formats]


def native_case(random: np.random.Generator, rows: int, columns: int) -> Case:
    return random_case(random, Job(DESIGN, DESIGN.format, rows, min(columns, DESIGN.max_columns)))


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
    if SETTINGS.exact_cycles:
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
async def reset_in_mid_stream(dut: Any) -> None:
    harness = await started(dut, "reset_in_mid_stream")
    random = harness.random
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
    planes = DESIGN.plane_range
    for word in (
        pack_job(planes=planes[0] - 1),
        pack_job(planes=planes[-1] + 1),
        pack_job(planes=planes[0], last_tile=DESIGN.max_tiles),
        pack_job(planes=planes[0], reserved=1),
        pack_job(planes=planes[0], reserved=2),
        *([] if DESIGN.has_codebook else [pack_job(planes=planes[0], codebook=1)]),
        *([] if DESIGN.digits.only_odd else [pack_job(planes=planes[0], offset=1)]),
    ):
        # The next job's input waits meanwhile, and the refused one must take none of it.
        case = native_case(harness.random, 2, 3)
        harness.jobs.send_nowait([word])
        harness.send_input(case)
        await ClockCycles(dut.clk, 10)
        assert dut.refused.value == 1, f"job {word:#x} was not refused"
        harness.jobs.send_nowait([case.job.word])
        await harness.finish([case])
        assert dut.refused.value == 0, "refused stays set after a good job"
