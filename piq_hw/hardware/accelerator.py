"""The accelerator's build-time parameters: an engine, and the buses around it."""

import math
import zlib
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from piq_hw.errors import InputError
from piq_hw.formats.catalogue import MAX_ROWS, Format
from piq_hw.hardware.design import Design, ceil_div, power_of_two_from, round_up
from piq_hw.hardware.job import Job

TOP = "piq_accelerator"
MAX_PORTS = 8
MAX_PORT_BYTES = 128
MAX_LATENCY = 8192
FLOAT_BYTES = 4
VECTOR_BURST_BEATS = 16
NORMALIZING_SHIFTS = (36, 18, 9, 4, 2, 1, 1)
"""Steps that bring the highest bit of a sum to the top, a cycle each."""

_AXI_PAGE_BYTES = 4096
_LONG_BURST_BEATS, _SHORT_BURST_BEATS = 64, 16
_ON_CHIP_LATENCY = 8
_QUEUE_SLACK = 32
"""Cycles for the pipeline stages between a freed place and the beat that fills it."""


@dataclass(frozen=True)
class Accelerator:
    engine: Design
    ports: int = 1
    port_bytes: int = 16
    latency: int = 32
    """Of the weights' memory, in cycles. It sizes the queues; a longer one only costs time."""
    cycles_per_beat: Fraction = Fraction(1)
    vector_latency: int = 32
    vector_capacity: int | None = None
    """Bytes for one job's activations and sums. Taller matrices become several jobs."""
    address_bits: int = 32

    def __post_init__(self) -> None:
        for name, most in (("ports", MAX_PORTS), ("port_bytes", MAX_PORT_BYTES)):
            if (given := getattr(self, name)).bit_count() != 1 or not 0 < given <= most:
                raise InputError(f"{name} must be a power of two up to {most}, not {given}.")
        for latency in (self.latency, self.vector_latency):
            if not 1 <= latency <= MAX_LATENCY:
                raise InputError(
                    f"a memory's latency must be 1 to {MAX_LATENCY:,} cycles, not {latency:,}."
                )
        if not 32 <= self.address_bits <= 64:
            raise InputError(f"addresses have 32 to 64 bits, not {self.address_bits}.")
        if self.vector_bytes > MAX_PORT_BYTES:
            raise InputError(
                f"an accelerator has at most {MAX_PORT_BYTES // FLOAT_BYTES} scalers, not "
                f"{self.engine.scalers}. Give fewer with --scalers."
            )

    @property
    def beat_bytes(self) -> int:
        """A beat is one transfer on every port, port 0's bytes first."""
        return self.ports * self.port_bytes

    @property
    def burst_beats(self) -> int:
        """On-chip RAM gains nothing from long bursts, and has no room for their alignment."""
        wanted = _LONG_BURST_BEATS if self.latency > _ON_CHIP_LATENCY else _SHORT_BURST_BEATS
        return min(wanted, _AXI_PAGE_BYTES // self.port_bytes)

    @property
    def stripe_bytes(self) -> int:
        """One burst of each port, which lie end to end."""
        return self.burst_beats * self.beat_bytes

    @cached_property
    def vector_bytes(self) -> int:
        """Takes the sums as fast as they come, and brings a tile in the time of a pass."""
        engine, width = self.engine, power_of_two_from(FLOAT_BYTES * self.engine.scalers)
        while width < engine.tables and (
            engine.group * ceil_div(engine.tables, width) > engine.build_cycles
        ):
            width *= 2
        return width

    @property
    def vector_burst_bytes(self) -> int:
        return VECTOR_BURST_BEATS * self.vector_bytes

    @property
    def activation_chunks(self) -> int:
        """Transfers of the vector port for one of the engine's beats of activations."""
        return ceil_div(self.engine.tables, self.vector_bytes)

    @property
    def tile_transfers(self) -> int:
        return self.engine.group * self.activation_chunks

    @property
    def backlog_beats(self) -> int:
        """The furthest that a memory slower than the engine runs ahead of it."""
        engine = self.engine
        cycles = self.vector_latency + self.tile_transfers + 2 * engine.build_cycles + _QUEUE_SLACK
        beats = cycles / self.cycles_per_beat
        if engine.by_rows:
            # The first rows wait for each tile of activations; a code has two planes or more.
            per_word = Fraction(engine.word_bytes, self.beat_bytes)
            per_tile = engine.group * min(1 / self.cycles_per_beat, per_word)
            beats += engine.max_tiles * max(Fraction(0), per_tile - max(2, engine.fold) * per_word)
        return math.ceil(beats)

    @property
    def beat_queue_depth(self) -> int:
        in_flight = self.latency + self.burst_beats + _QUEUE_SLACK
        return power_of_two_from(self.backlog_beats + in_flight)

    @property
    def word_queue_depth(self) -> int:
        """Words that take several beats to assemble wait in a second queue; 0 if none."""
        if self.engine.word_bytes <= self.beat_bytes:
            return 0
        words = ceil_div(self.backlog_beats * self.beat_bytes, self.engine.word_bytes)
        return 2 * power_of_two_from(words + _QUEUE_SLACK)

    @property
    def vector_window(self) -> int:
        """Transfers in flight on the vector port, in each direction."""
        return power_of_two_from(self.vector_latency + VECTOR_BURST_BEATS + _QUEUE_SLACK)

    @property
    def signature(self) -> int:
        """Accelerators with the same signature run the same weight images."""
        buses = (self.ports, self.port_bytes, self.burst_beats, self.vector_bytes)
        engine = self.engine
        stream = (engine.datapath, engine.digits.radix, engine.tile, engine.slices, engine.fold)
        limits = (engine.scalers, engine.max_columns, engine.build_cycles)
        return zlib.crc32(repr((stream, limits, buses)).encode())

    def describe(self) -> str:
        ports = f"{self.ports} x {8 * self.port_bytes}-bit port{'s' * (self.ports > 1)}"
        return f"{self.engine.describe()}; {ports}"

    def job(self, format: Format, rows: int, columns: int) -> "Transfer":
        """A model has few shapes, and each is worked out once."""
        if (key := (format.name, rows, columns)) not in self._transfers:
            self._transfers[key] = Transfer(self, format, rows, columns)
        return self._transfers[key]

    @cached_property
    def _transfers(self) -> dict[tuple[str, int, int], "Transfer"]:
        return {}

    def max_rows(self, format: Format, columns: int) -> int:
        """The tallest job: whole panels, whose vectors fit."""
        one = self.job(format, 1, columns)
        most = MAX_ROWS
        if self.vector_capacity is not None:
            bursts = (self.vector_capacity - one.activation_bytes) // self.vector_burst_bytes
            most = min(most, bursts * VECTOR_BURST_BEATS * self.engine.scalers)
        if most < one.panel_rows:
            needed = one.activation_bytes + self.job(format, one.panel_rows, columns).sum_bytes
            raise InputError(
                f"rows of {columns:,} weights need {needed:,} bytes for their vectors, and the "
                f"target has {self.vector_capacity:,}. Raise vectors.bytes, or use a larger board."
            )
        return most - most % one.panel_rows


@dataclass(frozen=True, eq=False)
class Transfer:
    """One job, as the buses see it."""

    accelerator: Accelerator
    format: Format
    rows: int
    columns: int

    @cached_property
    def unpadded(self) -> Job:
        return Job(self.accelerator.engine, self.format, self.rows, self.columns)

    @property
    def panel_rows(self) -> int:
        return self.unpadded.panel_bundles * self.accelerator.engine.bundle_rows

    @cached_property
    def padded(self) -> Job:
        """Whole panels, if there are several. In a short one the engine is slow, and a memory
        would run further ahead of it than any queue holds."""
        job = self.unpadded
        if job.panels == 1:
            return job
        return Job(job.design, self.format, job.panels * self.panel_rows, self.columns)

    @property
    def weight_beats(self) -> int:
        return ceil_div(self.padded.stream_bytes, self.accelerator.beat_bytes)

    @cached_property
    def weight_bytes(self) -> int:
        """In memory, in whole stripes."""
        return round_up(self.padded.stream_bytes, self.accelerator.stripe_bytes)

    @cached_property
    def activation_bytes(self) -> int:
        """In memory, in whole bursts."""
        owner = self.accelerator
        size = self.padded.tiles * owner.tile_transfers * owner.vector_bytes
        return round_up(size, owner.vector_burst_bytes)

    @cached_property
    def sum_bytes(self) -> int:
        """The accelerator writes whole bursts."""
        owner = self.accelerator
        return round_up(self.padded.sum_beats * owner.vector_bytes, owner.vector_burst_bytes)
