"""A copy of a program's code in which misaligned accesses fault.

Unicorn lets them pass, and a hook on each access makes it twenty times slower. So each load and
store gets a probe in front: its address's low bits, shifted to the top, less one. That is the last
byte of the address space, which is mapped, or else a byte that is not. Probes use `gp`, which the
ABI keeps from compiled code.

Every other register, return addresses too, holds what it would without the probes. A jump through
a register goes to twice its address, where a table leads on to the copy.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from piq_hw.runtime.rv32.isa import Access, Branch, Jump, UpperAddress, decode, instructions_of

PROBED = 0xFFFF_FFFF
MISALIGNED = (0x3FFF_FFFF, 0x7FFF_FFFF, 0xBFFF_FFFF)

_GP = 3
_NEAR = 512
"""A branch within this still reaches, however many probes come between."""


@dataclass(frozen=True)
class GuardedCode:
    address: int
    data: bytes
    before: NDArray[np.uint32]
    """For each two bytes, the program's own instructions before them."""
    origins: NDArray[np.uint32]
    """For each two bytes, the address in the program that they stand for."""


def entry_of(address: int) -> int:
    """Where to jump, for an address in the program."""
    return 2 * address


def guard(start: int, code: bytes) -> GuardedCode:
    listing = [(start + offset, bits) for offset, bits in instructions_of(code)]
    table_bytes = entry_of(len(code) + 2)
    places, size = {}, table_bytes
    for address, bits in listing:
        places[address] = size
        size += len(_guarded(address, bits, None))
    data = bytearray(size)
    starts, origins = np.zeros(size // 2 + 1, np.uint32), np.zeros(size // 2, np.uint32)
    for address, bits in listing:
        place, slot, copy = (
            places[address],
            entry_of(address - start),
            _guarded(address, bits, places),
        )
        data[slot : slot + 4] = _jump(place - slot)
        data[place : place + len(copy)] = copy
        starts[place // 2 + 1] = 1
        origins[slot // 2] = origins[place // 2 : (place + len(copy)) // 2] = address
    return GuardedCode(entry_of(start), bytes(data), starts.cumsum(dtype=np.uint32), origins)


def _guarded(address: int, bits: int, places: dict[int, int] | None) -> bytes:
    """Without `places`, only its length is right."""
    own = bits.to_bytes(4 if bits & 3 == 3 else 2, "little")

    def distance(offset: int) -> int:
        return places[address + offset] - places[address] if places else 0

    match decode(bits):
        case Access(base, offset, size) if size > 1:
            adding = _immediate(0x13, 0, _GP, base, offset) if offset % size else b""
            shifting = _immediate(0x13, 1, _GP, _GP if adding else base, 32 - size // 2)
            return adding + shifting + _immediate(0x03, 0, 0, _GP, -1) + own
        case Branch(test, first, second, offset) if abs(offset) < _NEAR:
            return _branch(test, first, second, distance(offset))
        case Branch(test, first, second, offset):
            return _branch(test ^ 1, first, second, 8) + _jump(distance(offset) - 4)
        case Jump(link, None, offset):
            linking = _constant(link, address + len(own))
            return linking + _jump(distance(offset) - len(linking))
        case Jump(link, int(base), offset):
            doubling = _immediate(0x13, 0, _GP, base, offset) + _immediate(0x13, 1, _GP, _GP, 1)
            return doubling + _constant(link, address + len(own)) + _immediate(0x67, 0, 0, _GP, 0)
        case UpperAddress(register, offset) if register:
            return _constant(register, address + offset)
    return own


def _word(bits: int) -> bytes:
    return (bits & 0xFFFF_FFFF).to_bytes(4, "little")


def _immediate(opcode: int, function: int, target: int, source: int, value: int) -> bytes:
    return _word(value << 20 | source << 15 | function << 12 | target << 7 | opcode)


def _constant(register: int, value: int) -> bytes:
    upper = _word((value + 0x800) & ~0xFFF | register << 7 | 0x37)
    return upper + _immediate(0x13, 0, register, register, value) if register else b""


def _jump(n: int) -> bytes:
    return _word(n >> 20 << 31 | (n & 0x7FE) << 20 | (n & 0x800) << 9 | n & 0xFF000 | 0x6F)


def _branch(test: int, first: int, second: int, n: int) -> bytes:
    offset = n >> 12 << 31 | (n & 0x7E0) << 20 | (n & 0x1E) << 7 | (n & 0x800) >> 4
    return _word(offset | second << 20 | first << 15 | test << 12 | 0x63)
