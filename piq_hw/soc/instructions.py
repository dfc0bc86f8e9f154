"""RISC-V's float instructions, turned into the coprocessor's.

With the Zfinx extension a compiler keeps floats in the integer registers, which are all that a
custom instruction can reach. So each float instruction only needs other function bits.
"""

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import ToolError
from piq_hw.hardware.coprocessor import CUSTOM_OPCODE, FLOAT_UNIT
from piq_hw.hardware.coprocessor import FloatOperation as Op

_FLOAT_OPCODE = 0b1010011
_FUSED_OPCODES = (0b1000011, 0b1000111, 0b1001011, 0b1001111)
_NEAREST, _TOWARDS_ZERO = (0b000, 0b111), (0b001,)
_REGISTERS = 0x1F << 7 | 0x1F << 15
_SECOND_SOURCE = 0x1F << 20

# The operation by funct7, each funct3, and the second source's field where it names no register.
_OPERATIONS: dict[tuple[int, int, int | None], Op] = {
    (funct7, funct3, variant): operation
    for operation, funct7, modes, variant in (
        (Op.ADD, 0x00, _NEAREST, None),
        (Op.SUBTRACT, 0x04, _NEAREST, None),
        (Op.MULTIPLY, 0x08, _NEAREST, None),
        (Op.DIVIDE, 0x0C, _NEAREST, None),
        (Op.SQUARE_ROOT, 0x2C, _NEAREST, 0),
        (Op.COPY_SIGN, 0x10, (0,), None),
        (Op.COPY_OTHER_SIGN, 0x10, (1,), None),
        (Op.MULTIPLY_SIGNS, 0x10, (2,), None),
        (Op.LESS_OR_EQUAL, 0x50, (0,), None),
        (Op.LESS, 0x50, (1,), None),
        (Op.EQUAL, 0x50, (2,), None),
        (Op.TRUNCATE, 0x60, _TOWARDS_ZERO, 0),
        (Op.TRUNCATE, 0x60, _TOWARDS_ZERO, 1),
        (Op.FROM_SIGNED, 0x68, _NEAREST, 0),
        (Op.FROM_UNSIGNED, 0x68, _NEAREST, 1),
    )
    for funct3 in modes
}


def with_custom_floats(code: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """`code` has only instructions, none of them compressed."""
    result = code.copy()
    for place in np.flatnonzero(np.isin(code & 0x7F, (_FLOAT_OPCODE, *_FUSED_OPCODES))):
        result[place] = _custom(int(code[place]))
    return result


def _custom(word: int) -> int:
    for variant, kept in ((None, _REGISTERS | _SECOND_SOURCE), (word >> 20 & 0x1F, _REGISTERS)):
        operation = _OPERATIONS.get((word >> 25, word >> 12 & 7, variant))
        if operation is not None and word & 0x7F == _FLOAT_OPCODE:
            return word & kept | operation << 25 | FLOAT_UNIT << 12 | CUSTOM_OPCODE
    raise ToolError(
        f"the compiler used a float instruction that the core lacks, {word:#010x}. "
        "Please report it."
    )
