"""What a target file holds. `docs/targets.md` describes each key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Family = Literal["xc7", "ecp5", "ice40", "gowin"]
Kernels = Literal["neon-sdot", "neon", "avx2", "simd128"]
Rate = Annotated[float, Meta(ge=1e-3, le=1e7)]
Size = Annotated[int, Meta(ge=1, le=1 << 50)]
Count = Annotated[int, Meta(ge=0, le=1 << 30)]
Nanoseconds = Annotated[float, Meta(ge=0, le=1e9)]

MAX_PSRAM_MIB = 64
"""The most that an ESP32-P4 can address."""


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Fpga(_Table, frozen=True, kw_only=True):
    family: Family
    clock_mhz: Rate
    part: str = ""
    board: str | None = None
    """Whose top level and pins, or block design, `piq-hw verilog` writes."""
    luts: Count | None = None
    dsps: Count | None = None
    block_rams: Count | None = None
    max_columns: Count | None = None
    address_bits: Annotated[int, Meta(ge=32, le=64)] = 32


class Memory(_Table, frozen=True, kw_only=True):
    """Where the weights lie."""

    name: str = "memory"
    bytes: Size
    megabytes_per_second: Rate
    latency_ns: Nanoseconds
    ports: Literal[1, 2, 4, 8] | None = None
    port_bytes: Literal[1, 2, 4, 8, 16, 32, 64, 128] | None = None
    efficiency: Annotated[float, Meta(ge=0.01, le=1)] = 0.9
    """The share of its rate that is left after refresh, changes of row and other masters."""


class Vectors(_Table, frozen=True, kw_only=True):
    """A memory of their own for one job's activations and sums."""

    bytes: Size
    latency_ns: Nanoseconds


class Host(_Table, frozen=True, kw_only=True):
    """The processor that does all but the weight products."""

    name: str = "host"
    clock_mhz: Rate
    operations_per_cycle: Rate
    memory_megabytes_per_second: Rate
    memory_bytes: Size | None = None
    """Its own memory. Without it, the host shares the memory of the weights."""


class Link(_Table, frozen=True, kw_only=True):
    """What carries activations to the engine and sums back."""

    name: str = "link"
    megabytes_per_second: Rate
    latency_ns: Nanoseconds


class Cpu(_Table, frozen=True, kw_only=True):
    name: str = "cpu"
    kernels: Kernels
    cores: Annotated[int, Meta(ge=1, le=255)] = 1
    clock_mhz: Rate
    instructions_per_cycle: Rate
    """On one core, in the products."""
    cache_bytes: Size | None = None
    """A model that fits the last level of cache never waits for the memory."""
    handover_ns: Nanoseconds = 0
    """To give the threads a job, and to learn that all have ended."""


class MainMemory(_Table, frozen=True, kw_only=True):
    name: str = "memory"
    bytes: Size
    megabytes_per_second: Rate
    core_megabytes_per_second: Rate | None = None
    """The most that one core can read."""


class McuCpu(_Table, frozen=True, kw_only=True):
    name: str = "cpu"
    kernels: Literal["rv32"]
    cores: Annotated[int, Meta(ge=1, le=2)] = 1
    clock_mhz: Rate
    instructions_per_cycle: Rate
    handover_ns: Nanoseconds = 0


class InternalRam(_Table, frozen=True, kw_only=True):
    bytes: Annotated[int, Meta(ge=1 << 15, le=1 << 32)]
    """What the system leaves to the program."""


class Psram(_Table, frozen=True, kw_only=True):
    bytes: Annotated[int, Meta(ge=0, le=MAX_PSRAM_MIB << 20)]
    megabytes_per_second: Rate


class Storage(_Table, frozen=True, kw_only=True):
    bytes: Annotated[int, Meta(ge=0, le=1 << 32)]
    megabytes_per_second: Rate
    best_megabytes_per_second: Rate | None = None
    """Its bus's ceiling, to say what a better driver or part could give."""


class _Target(_Table, frozen=True, kw_only=True, tag_field="kind"):
    name: str = ""
    description: str = ""
    sources: dict[str, str] = {}
    """Where each figure comes from, by its dotted key."""


class FpgaTarget(_Target, frozen=True, kw_only=True, tag="fpga"):
    fpga: Fpga
    memory: Memory
    on_chip: Memory | None = None
    """Takes the place of `memory` for weights that fit it."""
    vectors: Vectors | None = None
    host: Host
    link: Link


class CpuTarget(_Target, frozen=True, kw_only=True, tag="cpu"):
    cpu: Cpu
    memory: MainMemory


class McuTarget(_Target, frozen=True, kw_only=True, tag="mcu"):
    cpu: McuCpu
    ram: InternalRam
    psram: Psram
    flash: Storage
    card: Storage


Target = FpgaTarget | CpuTarget | McuTarget
KINDS: dict[str, type[Target]] = {"fpga": FpgaTarget, "cpu": CpuTarget, "mcu": McuTarget}
