"""Drives an engine's four streams from cocotb, and holds its output to AXI4-Stream's rules."""

import logging
from collections.abc import Iterable
from typing import Any

import cocotb
import numpy as np
from bench_setup import PERIOD_NS, SETTINGS, pauses
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, SimTimeoutError, with_timeout
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

from piq_hw.cost.cycles import WordSupply, job_cycles
from piq_hw.hardware.design import Design
from piq_hw.hardware.ports import stream_bits
from piq_hw.hardware.stream import Bytes
from piq_hw.simulators.cases import Case

_SETTLING = 40
"""Cycles in which a stray sum would show."""
_PATIENCE = 8 if SETTINGS.ours else 50
"""An engine that takes this many times our cycles has hung."""


class Harness:
    def __init__(self, dut: Any, design: Design, random: np.random.Generator) -> None:
        self.dut, self.design, self.random = dut, design, random
        self.job_cycles: list[int] = []
        """From taking each job to giving its last sums."""
        for prefix, bits in stream_bits(design).items():
            for port in ("tdata", "tvalid", "tready", *["tlast"] * prefix.startswith("m_")):
                assert hasattr(dut, f"{prefix}_{port}"), f"there is no port {prefix}_{port}"
            found = len(getattr(dut, f"{prefix}_tdata"))
            assert found == bits, f"{prefix}_tdata has {found} bits, and this design's has {bits}"
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        self.jobs, self.activations, self.weights, self.sums = (
            (AxiStreamSource if prefix.startswith("s_") else AxiStreamSink)(
                AxiStreamBus.from_prefix(dut, prefix), dut.clk, dut.rst, byte_lanes=1
            )
            for prefix in stream_bits(design)
        )

    async def start(self) -> None:
        Clock(self.dut.clk, PERIOD_NS, "ns").start(start_high=False)
        await self.reset()
        cocotb.start_soon(self._watch())

    async def reset(self) -> None:
        """For one cycle, which must be enough."""
        self.dut.rst.value = 1
        await RisingEdge(self.dut.clk)
        for stream in (self.jobs, self.activations, self.weights, self.sums):
            stream.clear()
        self.dut.rst.value = 0

    def pause(self, *streams: Any) -> None:
        for stream in streams:
            stream.set_pause_generator(pauses(self.random))

    def send(self, case: Case) -> None:
        self.jobs.send_nowait([case.job.word])
        self.send_input(case)

    def send_input(self, case: Case) -> None:
        self.activations.send_nowait(_integers(case.activations))
        self.weights.send_nowait(_integers(case.words))

    async def expect(self, case: Case) -> None:
        limit = _PATIENCE * (job_cycles(case.job, WordSupply()) + 40)
        try:
            frame = await with_timeout(self.sums.recv(), limit * PERIOD_NS, "ns")
        except SimTimeoutError:
            raise AssertionError(f"{case}: no TLAST in {limit:,} cycles") from None
        wanted = _integers(case.sums)
        assert len(frame.tdata) == len(wanted), (
            f"{case}: {len(frame.tdata)} beats, not {len(wanted)}"
        )
        for beat, (got, right) in enumerate(zip(frame.tdata, wanted, strict=True)):
            assert got == right, f"{case}: beat {beat} is {got:#x}, not {right:#x}"

    async def run(self, cases: Iterable[Case], *, settling: int = _SETTLING) -> None:
        """Queue all the jobs at once, so that each follows the last as closely as it can."""
        queued = list(cases)
        for case in queued:
            self.send(case)
        await self.finish(queued, settling=settling)

    async def finish(self, cases: Iterable[Case], *, settling: int = _SETTLING) -> None:
        for case in cases:
            await self.expect(case)
        await ClockCycles(self.dut.clk, settling)
        assert self.activations.idle() and self.weights.idle(), "some input was never taken"
        assert self.sums.empty() and self.sums.idle(), "there are sums after the last job's"

    async def _watch(self) -> None:
        dut, edge = self.dut, RisingEdge(self.dut.clk)
        offered, cycles = None, 0
        while True:
            await edge
            cycles += 1
            if dut.rst.value:
                offered = None
                continue
            if dut.s_axis_job_tvalid.value and dut.s_axis_job_tready.value:
                cycles = 1
            valid = dut.m_axis_sums_tvalid.value
            if offered is None and (not valid or dut.m_axis_sums_tready.value):
                beat = None
            else:
                beat = (valid, dut.m_axis_sums_tdata.value, dut.m_axis_sums_tlast.value)
                assert offered in (None, beat), "the output changed while it was stalled"
            offered = None if dut.m_axis_sums_tready.value else beat
            if valid and dut.m_axis_sums_tready.value and dut.m_axis_sums_tlast.value:
                self.job_cycles.append(cycles)


def _integers(beats: Bytes) -> list[int]:
    return [int.from_bytes(beat.tobytes(), "little") for beat in beats]
