"""The loader's commands and frames, for the gateware, its self-test and the host.

A frame is a sequence number, commands up to a STOP, and a CRC, in SLIP's framing. The board runs
it only if the CRC holds, and answers with the sequence number, what was read, and a CRC.
"""

import struct
from binascii import crc_hqx
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE = 0xC0, 0xDB, 0xDC, 0xDD
PAGE = 256
"""No command crosses a multiple of this, so the gateware counts in the address's low byte."""
FRAME_OVERHEAD = 4
"""The sequence number, the STOP and the CRC."""
OPCODE_FIELDS = {"kind": 2, "space": 3, "condition": 2, "final": 1}
"""Widths, from bit 0 up."""


class Kind(IntEnum):
    STOP = 0
    WRITE = 1
    READ = 2
    WAIT = 3
    """Reads one byte until the bits of a mask are all clear, for a few seconds at most."""


class Space(IntEnum):
    REGISTERS = 0
    VECTORS = 1
    WEIGHTS = 2
    FLASH = 3
    """Plain SPI. The flash stays selected until a final command ends."""
    TEXT = 4
    VERDICT = 5
    CHECK = 6
    """For the self-test: written with the CRC that the reads since the last check must have."""


class Condition(IntEnum):
    ALWAYS = 0
    ONCE = 1
    """Not when the frame comes again because its answer was lost."""
    MATCHED = 2
    MISMATCHED = 3


class Verdict(IntEnum):
    NONE = 0
    PASSED = 1
    FAILED = 2


@dataclass(frozen=True)
class Command:
    code: bytes
    reply_bytes: int = 0


def stop(*, then_self_test: bool = False) -> Command:
    return Command(_opcode(Kind.STOP, Space.REGISTERS, Condition.ALWAYS, then_self_test))


def write(
    space: Space, address: int, data: bytes, when: Condition = Condition.ALWAYS, final: bool = True
) -> list[Command]:
    commands = []
    for start, end in _pages(address, len(data)):
        opcode = _opcode(Kind.WRITE, space, when, final and end == address + len(data))
        payload = data[start - address : end - address]
        commands.append(Command(opcode + _operands(end - start - 1, start) + payload))
    return commands


def read(space: Space, address: int, count: int) -> list[Command]:
    opcode = _opcode(Kind.READ, space, Condition.ALWAYS, True)
    return [
        Command(opcode + _operands(end - start - 1, start), end - start)
        for start, end in _pages(address, count)
    ]


def wait(
    space: Space, address: int, mask: int, when: Condition = Condition.ALWAYS
) -> list[Command]:
    return [Command(_opcode(Kind.WAIT, space, when, True) + _operands(mask, address))]


def crc(data: bytes) -> bytes:
    """CRC-16/IBM-3740, high byte first."""
    return crc_hqx(data, 0xFFFF).to_bytes(2)


def framed(body: bytes) -> bytes:
    escaped = (body + crc(body)).replace(bytes([ESCAPE]), bytes([ESCAPE, ESCAPED_ESCAPE]))
    return bytes([END]) + escaped.replace(bytes([END]), bytes([ESCAPE, ESCAPED_END])) + bytes([END])


def unframed(escaped: bytes) -> bytes | None:
    """The body of what lay between two ENDs, unless it is damaged."""
    whole = escaped.replace(bytes([ESCAPE, ESCAPED_END]), bytes([END]))
    whole = whole.replace(bytes([ESCAPE, ESCAPED_ESCAPE]), bytes([ESCAPE]))
    return whole[:-2] if len(whole) > 2 and crc(whole[:-2]) == whole[-2:] else None


def _opcode(*fields: int) -> bytes:
    opcode = 0
    for value, width in reversed(list(zip(fields, OPCODE_FIELDS.values(), strict=True))):
        opcode = opcode << width | value
    return bytes([opcode])


def _operands(count: int, address: int) -> bytes:
    return struct.pack("<BI", count, address)


def _pages(address: int, count: int) -> Iterator[tuple[int, int]]:
    for page in range(address - address % PAGE, address + count if count else 0, PAGE):
        yield max(page, address), min(page + PAGE, address + count)
