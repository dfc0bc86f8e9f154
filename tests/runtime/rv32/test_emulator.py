import numpy as np
import pytest
import unicorn
from unicorn import riscv_const

from piq_hw import InputError, quantize
from piq_hw.errors import ToolError
from piq_hw.runtime.rv32.emulator import Emulator
from piq_hw.runtime.rv32.product import Rv32Product
from tests.runtime.rv32.programs import faults
from tests.samples import gaussian


@pytest.fixture
def emulator():
    return Emulator(faults(), {"ram": 8192})


@pytest.mark.parametrize(
    ("function", "aligned"),
    [
        ("load_word", [0]),
        ("load_far_word", [0]),
        ("load_float", [0]),
        ("store_word", [0]),
        ("store_float", [0]),
        ("load_half", [0, 2]),
        ("store_half", [0, 2]),
        ("load_byte", [0, 1, 2, 3]),
        ("load_word_before", [1]),
        ("store_word_after", [1]),
    ],
)
def test_misaligned_accesses_trap(emulator, function, aligned):
    start = emulator.allocate("ram", 2048).address + 4
    for offset in [0, 1, 2, 3] * 2:
        if offset in aligned:
            emulator.call(function, start + offset)
            continue
        with pytest.raises(ToolError, match=f"in {function}: a misaligned access"):
            emulator.call(function, start + offset)


def test_the_stack_has_an_end_and_a_high_water_mark(emulator):
    assert emulator.call("descend", 9) == 10
    assert 10 * 64 < emulator.stack_bytes_used <= 10 * 80
    with pytest.raises(ToolError, match="in descend: stack overflow"):
        emulator.call("descend", 99)


def test_memories_have_their_sizes(emulator):
    end = emulator.allocate("ram", 8192).address + 8192
    emulator.call("store_word", end - 4)
    for function, address in (
        ("store_word", end),
        ("load_word", 0),
        ("store_word", emulator.call("constant_address")),
    ):
        with pytest.raises(ToolError, match=f"in {function}: .* near {address & ~0xFFF:#x}"):
            emulator.call(function, address)
    with pytest.raises(InputError, match="8,193 bytes of internal RAM"):
        emulator.allocate("ram", 1)


@pytest.mark.parametrize(
    ("function", "cause"), [("run_illegal", "illegal instruction"), ("call_the_host", "exception")]
)
def test_exceptions_trap(emulator, function, cause):
    with pytest.raises(ToolError, match=f"in {function}: .*{cause}"):
        emulator.call(function)


@pytest.mark.parametrize("format", ["piq2", "piq3"])
def test_the_count_is_that_of_stepping_through_the_code_without_probes(format):
    x, product = gaussian(40), Rv32Product(quantize(gaussian(120, 40), format))
    y, ours = product(x, 1), product.device.emulator
    program, stepped, end = ours.program, [], 0x1000
    plain = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
    for memory in ours._mapped:
        plain.mem_map(memory.address, len(memory.data))
        plain.mem_write(memory.address, memory.data.tobytes())
    plain.mem_map(end, 4096)
    plain.mem_map(program.code.address, program.constants.address - program.code.address)
    plain.mem_write(program.code.address, program.code.data)
    plain.mem_write(product._y.address, bytes(y.nbytes))
    registers = {"MSTATUS": 0x6000, "RA": end, "SP": 0x3000_1000}
    for name, value in (registers | {"A1": product._x.address, "A2": product._y.address}).items():
        plain.reg_write(getattr(riscv_const, f"UC_RISCV_REG_{name}"), value)
    plain.hook_add(unicorn.UC_HOOK_CODE, lambda *_: stepped.append(1))
    plain.emu_start(program.addresses["device_multiply"], end)
    assert np.array_equal(np.frombuffer(plain.mem_read(product._y.address, y.nbytes), "f"), y)
    assert len(stepped) == product.counts.instructions
    assert ours.profile().total() == ours.instructions
