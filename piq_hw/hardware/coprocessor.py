"""The instructions that the standalone system adds to its soft core."""

from enum import IntEnum


class FloatOperation(IntEnum):
    """On float32, to the nearest with ties to even, with subnormals and without flags."""

    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    DIVIDE = 3
    SQUARE_ROOT = 4
    FROM_SIGNED = 5
    FROM_UNSIGNED = 6
    TRUNCATE = 7
    """To a signed or an unsigned integer. As in C, one that does not fit is undefined."""
    COPY_SIGN = 8
    COPY_OTHER_SIGN = 9
    MULTIPLY_SIGNS = 10
    EQUAL = 11
    LESS = 12
    LESS_OR_EQUAL = 13


class RoundingOperation(IntEnum):
    BEGIN = 0
    """Takes a vector's length, and whether it has the Hadamard transform."""
    PUSH = 1
    """Takes the next value and its gain."""
    STEP = 2
    """Waits for the codes, and gives their step."""
    CODES = 3
    """Gives word number n of the codes, which holds four."""


CUSTOM_OPCODE = 0b0001011
FLOAT_UNIT, ROUNDING_UNIT = 0, 1
"""An instruction's `funct3`. Its `funct7` is the operation."""
