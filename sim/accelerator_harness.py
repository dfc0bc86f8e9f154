"""A host and memories around the accelerator, from cocotbext-axi, and checks of every bus."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cocotb
import numpy as np
from axi_watch import Channel
from bench_setup import PERIOD_NS, pauses
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import (
    AxiLiteBus,
    AxiLiteMaster,
    AxiRamRead,
    AxiRamWrite,
    AxiReadBus,
    AxiResp,
    AxiWriteBus,
)

from piq_hw.cost.cycles import WordSupply, job_cycles
from piq_hw.hardware import image, registers
from piq_hw.hardware.accelerator import VECTOR_BURST_BEATS, Accelerator, Transfer
from piq_hw.hardware.registers import COMMAND, STATUS, Error, Register
from piq_hw.reference.product import exact_sums
from piq_hw.simulators.cases import Case

_BURST = ("addr", "len", "size", "burst", "id", "lock", "cache", "prot")
_PLAIN_BURST = (1, 0, 0, 0b0011, 0)
"""Incrementing, of one ID, not exclusive, bufferable, unprivileged."""
_REGION_BITS = 32
_MEMORY_BYTES = 1 << 62
_PATIENCE = 8
"""A job that takes this many times its cycles has hung, whatever the pauses."""
_REGISTER_CYCLES = 1000


class _Reader(AxiRamRead):  # type: ignore[misc]
    broken: int | None = None
    """The address that answers with an error."""

    async def _read(self, address: int, length: int) -> Any:
        if address == self.broken:
            raise OSError
        return await super()._read(address, length)


class _Writer(AxiRamWrite):  # type: ignore[misc]
    broken: int | None = None

    async def _write(self, address: int, data: bytes) -> None:
        if address == self.broken:
            raise OSError
        await super()._write(address, data)


@dataclass(frozen=True)
class Placed:
    """A job whose input lies in memory."""

    case: Case
    transfer: Transfer
    weights: int
    activations: int
    sums: int

    @property
    def descriptor(self) -> dict[Register, int]:
        addresses = (self.weights, self.activations, self.sums)
        return image.descriptor(self.transfer, *(n % (1 << _REGION_BITS) for n in addresses))

    @property
    def cycles(self) -> int:
        """No fewer than it takes without pauses."""
        job = self.transfer.padded
        return job_cycles(job, WordSupply()) + self.transfer.weight_beats + job.sum_beats + 100


class Harness:
    def __init__(self, dut: Any, accelerator: Accelerator, random: np.random.Generator) -> None:
        self.dut, self.accelerator, self.random = dut, accelerator, random
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        clocked = (dut.aclk, dut.aresetn, False)
        self.host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), *clocked)
        self.writer = _Writer(
            AxiWriteBus.from_prefix(dut, "m_axi_vectors"), *clocked, _MEMORY_BYTES
        )
        self.writer.b_channel.queue_occupancy_limit = -1
        names = ["m_axi_vectors", *(f"m_axi_weights{port}" for port in range(accelerator.ports))]
        self.vectors = _Reader(AxiReadBus.from_prefix(dut, names[0]), *clocked, mem=self.writer.mem)
        first = _Reader(AxiReadBus.from_prefix(dut, names[1]), *clocked, _MEMORY_BYTES)
        self.weights = [first]
        for name in names[2:]:
            self.weights.append(_Reader(AxiReadBus.from_prefix(dut, name), *clocked, mem=first.mem))
        self.readers = [self.vectors, *self.weights]
        for reader in self.readers:
            reader.ar_channel.queue_occupancy_limit = -1

        self.asked = [Channel(dut, f"{name}_ar", *_BURST) for name in names]
        self.announced = Channel(dut, "m_axi_vectors_aw", *_BURST)
        self._watched = [
            *self.asked,
            self.announced,
            Channel(dut, "m_axi_vectors_w", "data", "strb", "last"),
            Channel(dut, "s_axi_b", "resp"),
            Channel(dut, "s_axi_r", "data", "resp"),
        ]
        self._pauses: dict[Any, Iterator[bool]] = {}
        self._regions = {registers.WEIGHTS_HIGH: 0, registers.VECTORS_HIGH: 0}
        self.cycle, self._deadline = 0, _REGISTER_CYCLES

    async def start(self) -> None:
        Clock(self.dut.aclk, PERIOD_NS, "ns").start(start_high=False)
        await self.reset()
        cocotb.start_soon(self._watch())

    async def reset(self) -> None:
        """For one cycle, which must be enough."""
        self.dut.aresetn.value = 0
        await RisingEdge(self.dut.aclk)
        self.dut.aresetn.value = 1
        self._regions = dict.fromkeys(self._regions, 0)
        await RisingEdge(self.dut.aclk)
        self.forget_bursts()

    def pause_everything(self) -> None:
        writers, readers = (self.host.write_if, self.writer), (self.host.read_if, *self.readers)
        channels = [c for w in writers for c in (w.aw_channel, w.w_channel, w.b_channel)]
        channels += [c for r in readers for c in (r.ar_channel, r.r_channel)]
        self._pauses = {channel: pauses(self.random) for channel in channels}

    def allow(self, cycles: int) -> None:
        """So many more before it counts as a hang."""
        self._deadline += cycles

    async def wait(self, cycles: int) -> None:
        self.allow(cycles)
        await ClockCycles(self.dut.aclk, cycles)

    async def read(self, register: Register | int) -> int:
        answer = await self.host.read(getattr(register, "offset", register), 4)
        assert answer.resp == AxiResp.OKAY
        return int.from_bytes(answer.data, "little")

    async def write(self, register: Register | int, value: int) -> None:
        self._deadline = max(self._deadline, self.cycle + _REGISTER_CYCLES)
        offset = getattr(register, "offset", register)
        answer = await self.host.write(offset, value.to_bytes(4, "little"))
        assert answer.resp == AxiResp.OKAY

    async def command(self, name: str) -> None:
        await self.write(COMMAND, COMMAND.pack(**{name: 1}))

    async def status(self) -> dict[str, int]:
        word = await self.read(STATUS)
        assert STATUS.pack(**STATUS.unpack(word)) == word, f"the status is {word:#x}"
        return STATUS.unpack(word)

    async def move_regions(self) -> None:
        """To random high address bits, if there are any."""
        for register in self._regions:
            high = int(self.random.integers(1 << self.accelerator.address_bits - _REGION_BITS))
            await self.write(register, high)
            self._regions[register] = high << _REGION_BITS

    def place(self, case: Case, *, across: int | None = None) -> Placed:
        """At random addresses. With `across`, second bursts start at odd multiples of it."""
        own = self.accelerator
        transfer = Transfer(own, case.job.format, case.job.rows, case.job.columns)

        reads = case.job.columns > case.job.rows

        def address(region: Register, unit: int, boundary: int | None) -> int:
            low = int(self.random.integers(1 << _REGION_BITS) * 0.99)
            if boundary:
                low = low - low % (2 * boundary) + boundary - unit
            return self._regions[region] + low - low % unit

        placed = Placed(
            case,
            transfer,
            address(registers.WEIGHTS_HIGH, own.stripe_bytes, across),
            address(registers.VECTORS_HIGH, own.vector_burst_bytes, across if reads else None),
            address(registers.VECTORS_HIGH, own.vector_burst_bytes, None if reads else across),
        )
        weights = image.weight_bytes(transfer, case.codes, case.scales)
        self.weights[0].write(placed.weights, weights.tobytes())
        self.vectors.write(placed.activations, image.activation_bytes(transfer, case.inputs).data)
        return placed

    async def submit(self, job: Placed, changes: dict[Register, int] | None = None) -> None:
        """All at once, so that each write follows the last as closely as it can."""
        self._deadline = max(self._deadline, self.cycle + _REGISTER_CYCLES) + _PATIENCE * job.cycles
        words = job.descriptor | (changes or {}) | {COMMAND: COMMAND.pack(submit=1)}
        for task in [cocotb.start_soon(self.write(*each)) for each in words.items()]:
            await task

    async def until_clear(self, flag: str) -> dict[str, int]:
        while (status := await self.status())[flag]:
            await ClockCycles(self.dut.aclk, int(self.random.integers(1, 30)))
        return status

    async def run(self, cases: Iterable[Case], *, across: int | None = None) -> None:
        """Keep the queue full, then check all that the jobs did."""
        jobs = [self.place(case, across=across) for case in cases]
        for job in jobs:
            await self.until_clear("full")
            await self.submit(job)
        await self.finish(jobs)

    async def finish(self, jobs: list[Placed]) -> None:
        status = await self.until_clear("busy")
        assert status == {"busy": 0, "full": 0, "done": 1, "error": 0}, f"the status is {status}"
        self.check_quiet()
        for job in jobs:
            self._check_sums(job)
        for channel, wanted in zip((self.announced, *self.asked), self._bursts(jobs), strict=True):
            assert channel.passed == wanted, (
                f"{channel.name}: {channel.passed[:3]}, not {wanted[:3]}"
            )
        self.forget_bursts()

    async def recover_from(self, error: Error) -> None:
        """The error must show only once the buses are quiet, and stay until it is cleared."""
        await self.write(registers.INTERRUPTS, registers.INTERRUPTS.pack(error=1))
        if not self.dut.irq.value:
            await RisingEdge(self.dut.irq)
        self.check_quiet()
        status = await self.until_clear("busy")
        assert (status["error"], status["full"]) == (error, 0), f"{status}, not {error.name}"
        self.forget_bursts()
        self.writer.broken = None
        for reader in self.readers:
            reader.broken = None
        await self.command("recover")
        status = await self.status()
        assert not (status["busy"] or status["error"] or self.dut.irq.value), f"still {status}"
        assert not any(channel.passed for channel in self.asked), "a dropped job ran"

    def check_quiet(self) -> None:
        for channel in self._watched[:-2]:
            assert not channel.offering, f"{channel.name} is still valid"
        for reader in self.readers:
            assert reader.ar_channel.empty() and reader.r_channel.idle(), "a read is in flight"
        assert self.writer.aw_channel.empty() and self.writer.w_channel.empty()
        assert self.writer.b_channel.idle(), "a write is in flight"
        beats = len(self._watched[-3].passed)
        assert beats == VECTOR_BURST_BEATS * len(self.announced.passed), "a write is unfinished"
        self._deadline = self.cycle + _REGISTER_CYCLES

    def forget_bursts(self) -> None:
        for channel in self._watched:
            channel.clear()

    def _check_sums(self, job: Placed) -> None:
        case, transfer = job.case, job.transfer
        written = np.frombuffer(self.writer.read(job.sums, transfer.sum_bytes), np.uint8)
        # An integer has no negative zero.
        exact = exact_sums(case.job.format, case.codes, case.scales, case.inputs) + 0.0
        got, wanted = image.read_sums(transfer, written), exact.astype(np.float32)
        for row in np.flatnonzero(got.view(np.uint32) != wanted.view(np.uint32)):
            raise AssertionError(f"{case}: row {row} is {got[row]!r}, not {wanted[row]!r}")
        assert np.count_nonzero(written.view("<u4")) == np.count_nonzero(wanted), "padding is not 0"

    def _bursts(self, jobs: list[Placed]) -> list[list[tuple[int, ...]]]:
        """The writes, the reads of activations, and those of each weights port."""
        own = self.accelerator
        every: list[list[tuple[int, ...]]] = [[] for _ in range(2 + own.ports)]
        for job in jobs:
            transfer, vectors = job.transfer, (own.vector_bytes, VECTOR_BURST_BEATS, 1)
            parts = [
                (job.sums, transfer.sum_bytes // own.vector_bytes, *vectors),
                (job.activations, transfer.padded.tiles * own.tile_transfers, *vectors),
            ]
            for port in range(own.ports):
                start = job.weights + port * own.burst_beats * own.port_bytes
                parts += [
                    (start, transfer.weight_beats, own.port_bytes, own.burst_beats, own.ports)
                ]
            for bursts, (start, beats, width, longest, ports) in zip(every, parts, strict=True):
                for n in range(0, beats, longest):
                    length, size = min(longest, beats - n) - 1, width.bit_length() - 1
                    bursts.append((start + n * width * ports, length, size, *_PLAIN_BURST))
        return every

    async def _watch(self) -> None:
        edge = RisingEdge(self.dut.aclk)
        while True:
            await edge
            self.cycle += 1
            assert self.cycle < self._deadline, "the accelerator hangs"
            for channel in self._watched:
                channel.sample() if self.dut.aresetn.value else channel.clear()
            for channel, pattern in self._pauses.items():
                channel.pause = next(pattern)
