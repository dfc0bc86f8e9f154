"""The accelerator's registers, declared once for the RTL, the C header and the manual."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import accumulate
from typing import Literal

ADDRESS_BITS = 8
IDENTITY_WORD = int.from_bytes(b"PIQ1", "big")
QUEUE_JOBS = 4


class Error(IntEnum):
    NONE = 0
    REFUSED = 1
    MISALIGNED = 2
    LENGTH = 3
    READ = 4
    WRITE = 5
    OVERFLOW = 6
    ABORTED = 7


ERROR_TEXTS = {
    Error.NONE: "no error",
    Error.REFUSED: "this engine cannot run the job",
    Error.MISALIGNED: "an address is not aligned to its bursts",
    Error.LENGTH: "the weights are shorter or longer than the job",
    Error.READ: "the bus answered a read with an error",
    Error.WRITE: "the bus answered a write with an error",
    Error.OVERFLOW: "a job was written to a full queue",
    Error.ABORTED: "the host aborted the jobs",
}


@dataclass(frozen=True)
class Field:
    name: str
    bits: int
    meaning: str


@dataclass(frozen=True)
class Register:
    name: str
    offset: int
    access: Literal["read", "write", "both"]
    meaning: str
    fields: tuple[Field, ...] = ()
    """From bit 0 up. Without any, the register is one number."""

    @cached_property
    def shifts(self) -> dict[str, int]:
        starts = accumulate((field.bits for field in self.fields), initial=0)
        return dict(zip(self.widths, starts, strict=False))

    @cached_property
    def widths(self) -> dict[str, int]:
        return {field.name: field.bits for field in self.fields}

    def pack(self, **values: int) -> int:
        return sum(int(value) << self.shifts[name] for name, value in values.items())

    def unpack(self, word: int) -> dict[str, int]:
        return {name: word >> self.shifts[name] & (1 << n) - 1 for name, n in self.widths.items()}


IDENTITY = Register("identity", 0x00, "read", f"always 0x{IDENTITY_WORD:08X}")
DESIGN = Register("design", 0x04, "read", "a hash of all that a weight image must match")
INTERRUPTS = Register(
    "interrupts",
    0x08,
    "both",
    "what raises irq",
    (Field("done", 1, "status.done does"), Field("error", 1, "an error does")),
)
COMMAND = Register(
    "command",
    0x0C,
    "write",
    "each bit that is set acts once",
    (
        Field("submit", 1, "queues the job just written"),
        Field("acknowledge", 1, "clears status.done"),
        Field("recover", 1, "clears status.error"),
        Field("abort", 1, "drops all jobs, as an error does"),
        Field("clear_counters", 1, "zeroes the three counters"),
    ),
)
STATUS = Register(
    "status",
    0x10,
    "read",
    "the state",
    (
        Field("busy", 1, "a job is queued or running, or the buses are draining"),
        Field("full", 1, "the queue has no room"),
        Field("done", 1, "a job has ended since the last acknowledge"),
        Field("error", 3, "the first error, shown once the buses are quiet"),
    ),
)
JOBS_DONE = Register("jobs_done", 0x14, "read", "jobs whose sums are all in memory")
BUSY_CYCLES = Register("busy_cycles", 0x18, "read", "cycles spent on jobs")
STALLED_CYCLES = Register(
    "stalled_cycles", 0x1C, "read", "cycles on which the engine waited for weights"
)
JOB_SHAPE = Register("job_shape", 0x20, "write", "bits 31..0 of the engine's job word")
JOB_MODE = Register(
    "job_mode",
    0x24,
    "write",
    "the rest of the job",
    (
        Field("engine", 8, "bits 39..32 of the engine's job word"),
        Field("halve", 1, "sums count in 2^-25, not 2^-24"),
    ),
)
WEIGHTS_ADDRESS = Register("weights_address", 0x28, "write", "aligned to a stripe")
WEIGHTS_LAST_BEAT = Register("weights_last_beat", 0x2C, "write", "beats on each port, less one")
ACTIVATIONS_ADDRESS = Register("activations_address", 0x30, "write", "aligned to a vector burst")
SUMS_ADDRESS = Register("sums_address", 0x34, "write", "aligned to a vector burst")
WEIGHTS_HIGH = Register("weights_high", 0x40, "both", "address bits 32 and up; set it when idle")
VECTORS_HIGH = Register("vectors_high", 0x44, "both", "the same for activations and sums")

DESCRIPTOR = (
    JOB_SHAPE,
    JOB_MODE,
    WEIGHTS_ADDRESS,
    WEIGHTS_LAST_BEAT,
    ACTIVATIONS_ADDRESS,
    SUMS_ADDRESS,
)
"""One job. These go straight to the queue, so each job must write them all."""

REGISTERS = (
    IDENTITY,
    DESIGN,
    INTERRUPTS,
    COMMAND,
    STATUS,
    JOBS_DONE,
    BUSY_CYCLES,
    STALLED_CYCLES,
    *DESCRIPTOR,
    WEIGHTS_HIGH,
    VECTORS_HIGH,
)
