"""Which encodings belong to rv32imafc, and what those that use addresses do."""

from collections.abc import Iterator
from typing import NamedTuple

_ANY = range(8)
_FUNCTIONS = {
    0x03: (0, 1, 2, 4, 5),  # loads
    0x07: (2,),  # flw
    0x0F: (0, 1),  # fences
    0x17: _ANY,  # auipc
    0x23: (0, 1, 2),  # stores
    0x27: (2,),  # fsw
    0x37: _ANY,  # lui
    0x63: (0, 1, 4, 5, 6, 7),  # branches
    0x67: (0,),  # jalr
    0x6F: _ANY,  # jal
}
_ATOMICS = (0, 1, 2, 3, 4, 8, 12, 16, 20, 24, 28)
_ECALL, _EBREAK = 0x00000073, 0x00100073
_TRAP = 0
"""Illegal everywhere, and so what compilers write where a program must stop."""
_RA, _SP = 1, 2


class Access(NamedTuple):
    base: int
    offset: int
    """Left at 0 in a compressed one, where it is always a multiple of the size."""
    size: int


class Branch(NamedTuple):
    test: int
    first: int
    second: int
    offset: int


class Jump(NamedTuple):
    link: int
    base: int | None
    """None stands for the instruction's own address."""
    offset: int

    @property
    def through_pointer(self) -> bool:
        return self.base is not None and (self.link, self.base) != (0, _RA)


class UpperAddress(NamedTuple):
    register: int
    offset: int


def instructions_of(code: bytes) -> Iterator[tuple[int, int]]:
    """Each one's offset and bits."""
    offset = 0
    while offset < len(code):
        size = 4 if code[offset] & 3 == 3 else 2
        yield offset, int.from_bytes(code[offset : offset + size], "little")
        offset += size


def is_rv32imafc(bits: int) -> bool:
    if bits & 3 != 3:
        return _is_compressed(bits)
    opcode, function, top = bits & 0x7F, bits >> 12 & 7, bits >> 25
    match opcode:
        case 0x13:
            return top == 0 or function not in (1, 5) or (top, function) == (0x20, 5)
        case 0x33:
            return top in (0, 1) or (top == 0x20 and function in (0, 5))
        case 0x2F:
            return function == 2 and top >> 2 in _ATOMICS
        case 0x43 | 0x47 | 0x4B | 0x4F:
            return top & 3 == 0
        case 0x53:
            return _is_float(top, bits >> 20 & 31, function)
        case 0x73:
            return bits in (_ECALL, _EBREAK) or function not in (0, 4)
    return function in _FUNCTIONS.get(opcode, ())


def decode(bits: int) -> Access | Branch | Jump | UpperAddress | None:
    if bits & 3 != 3:
        return _decode_compressed(bits)
    target, function, first = bits >> 7 & 31, bits >> 12 & 7, bits >> 15 & 31
    match bits & 0x7F:
        case 0x03 | 0x07:
            return Access(first, _signed(bits, (31, 20)), 1 << (function & 3))
        case 0x23 | 0x27:
            return Access(first, _signed(bits, (31, 25), (11, 7)), 1 << function)
        case 0x63:
            offset = 2 * _signed(bits, (31, 31), (7, 7), (30, 25), (11, 8))
            return Branch(function, first, bits >> 20 & 31, offset)
        case 0x6F:
            return Jump(target, None, 2 * _signed(bits, (31, 31), (19, 12), (20, 20), (30, 21)))
        case 0x67:
            return Jump(target, first, _signed(bits, (31, 20)))
        case 0x17:
            return UpperAddress(target, _signed(bits, (31, 12)) << 12)
    return None


def _decode_compressed(bits: int) -> Access | Branch | Jump | None:
    function, register = bits >> 13, bits >> 7 & 31
    match bits & 3, function:
        case 0, 2 | 3 | 6 | 7:
            return Access(8 + register % 8, 0, 4)
        case 2, 2 | 3 | 6 | 7:
            return Access(_SP, 0, 4)
        case 1, 1 | 5:
            fields = (12, 12), (8, 8), (10, 9), (6, 6), (7, 7), (2, 2), (11, 11), (5, 3)
            return Jump(_RA if function == 1 else 0, None, 2 * _signed(bits, *fields))
        case 1, 6 | 7:
            offset = 2 * _signed(bits, (12, 12), (6, 5), (2, 2), (11, 10), (4, 3))
            return Branch(function - 6, 8 + register % 8, 0, offset)
        case 2, 4 if register and not bits >> 2 & 31:
            return Jump(_RA if bits >> 12 & 1 else 0, register, 0)
    return None


def _signed(bits: int, *fields: tuple[int, int]) -> int:
    """The number whose digits, from the top, are those ranges of bits."""
    value = -(bits >> fields[0][0] & 1)
    for high, low in fields:
        value = value << (high - low + 1) | (bits & (2 << high) - 1) >> low
    return value


def _is_float(top: int, second: int, function: int) -> bool:
    return {
        0x2C: second == 0,  # fsqrt
        0x10: function <= 2,  # signs
        0x14: function <= 1,  # fmin, fmax
        0x50: function <= 2,  # comparisons
        0x60: second <= 1,  # to integers
        0x68: second <= 1,  # from integers
        0x70: second == 0 and function <= 1,  # fmv.x.w, fclass
        0x78: second == 0 and function == 0,  # fmv.w.x
    }.get(top, top in (0x00, 0x04, 0x08, 0x0C))


def _is_compressed(bits: int) -> bool:
    quadrant, function, wide = bits & 3, bits >> 13, bits >> 12 & 1
    if quadrant == 0:
        return function in (2, 3, 6, 7) or (function == 0 and bits >> 5 != 0) or bits == _TRAP
    if quadrant == 1:
        return function != 4 or not wide or bits >> 10 & 3 == 2
    return function in (2, 3, 4, 6, 7) or (function == 0 and not wide)
