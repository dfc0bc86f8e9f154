import numpy as np
import pytest

from piq_hw import ToolError
from piq_hw.hardware.coprocessor import FloatOperation as Op
from piq_hw.soc.instructions import with_custom_floats

# As an assembler writes them, with a0 the result of a1 and, where there is a second source, a2.
BINARY = {
    0x00C5F553: Op.ADD,
    0x08C5F553: Op.SUBTRACT,
    0x10C58553: Op.MULTIPLY,
    0x18C5F553: Op.DIVIDE,
    0x20C58553: Op.COPY_SIGN,
    0x20C59553: Op.COPY_OTHER_SIGN,
    0x20C5A553: Op.MULTIPLY_SIGNS,
    0xA0C5A553: Op.EQUAL,
    0xA0C59553: Op.LESS,
    0xA0C58553: Op.LESS_OR_EQUAL,
}
UNARY = {
    0x5805F553: Op.SQUARE_ROOT,
    0xC0059553: Op.TRUNCATE,
    0xC0159553: Op.TRUNCATE,
    0xD005F553: Op.FROM_SIGNED,
    0xD015F553: Op.FROM_UNSIGNED,
}


def test_float_instructions_keep_their_registers_and_others_stay():
    others = [0x00C58533, 0x0005A503, 0x02C5950B]
    changed = with_custom_floats(np.uint32([*BINARY, *UNARY, *others]))
    assert changed.tolist() == [
        *(operation << 25 | 0x00C5850B for operation in BINARY.values()),
        *(operation << 25 | 0x0005850B for operation in UNARY.values()),
        *others,
    ]


@pytest.mark.parametrize(
    "word",
    [0x00C5F543, 0x28C58553, 0x00C59553, 0xC005F553, 0x02C5F553],
    ids=["fmadd.s", "fmin.s", "fadd.s towards zero", "fcvt.w.s to the nearest", "fadd.d"],
)
def test_an_instruction_that_the_unit_lacks_is_refused(word):
    with pytest.raises(ToolError, match=f"{word:#010x}"):
        with_custom_floats(np.uint32([word]))
