import subprocess

import pytest

from piq_hw.errors import ToolError
from piq_hw.runtime.rv32.emulator import STACK_BYTES, Emulator
from piq_hw.runtime.rv32.isa import instructions_of, is_rv32imafc
from piq_hw.runtime.rv32.program import compile_program, runtime_program
from piq_hw.runtime.rv32.stack import worst_stack_bytes
from tests.runtime.rv32.programs import built_by_gcc, faults, riscv_gcc

OURS = """mul a0, a1, a2; divu a0, a1, a2; sra a0, a1, t2; srai a0, t1, 31; amoadd.w a0, a1, (a2)
lr.w a0, (a1); fmadd.s f0, f1, f2, f3; fsqrt.s f0, f1; fcvt.w.s a0, f0, rmm; fclass.s a0, f0
fmin.s f0, f1, f2; fle.s a0, f0, f1; csrr a0, fcsr; fence; fence.i; c.flw f8, 0(a0); c.sub a0, a1
c.andi a0, -1; c.fswsp f0, 0(sp); c.addi4spn a0, sp, 4; c.ebreak; c.unimp"""
OTHERS = """sh1add a0, a1, a2; clz a0, a1; andn a0, a1, a2; min a0, a1, a2; rori a0, a1, 3
rev8 a0, a1; sext.b a0, a1; zext.h a0, a1; bseti a0, a1, 3; bext a0, a1, a2; clmul a0, a1, a2
fld f0, 4(t0); fsd f0, 4(t0); fadd.d f0, f1, f2; fmadd.d f0, f1, f2, f3; fcvt.s.d f0, f1
fcvt.w.d a0, f1; c.fld f8, 0(a0); c.fsdsp f0, 0(sp); mret; .insn r 0x2B, 0, 0, a0, a1, a2
.insn 2, 0x8000; .insn 2, 0x9C41"""


@pytest.mark.parametrize(("listing", "ours"), [(OURS, True), (OTHERS, False)], ids=["in", "out"])
def test_which_instructions_are_rv32imafc(tmp_path, listing, ours):
    from elftools.elf.elffile import ELFFile

    flags = ["-march=rv32gc_zba_zbb_zbc_zbs", "-mabi=ilp32", "-c", "-xassembler", "-", "-o", "a.o"]
    subprocess.run(
        [*riscv_gcc(), *flags], input=f"{listing}\n", text=True, cwd=tmp_path, check=True
    )
    with (tmp_path / "a.o").open("rb") as file:
        code = ELFFile(file).get_section_by_name(".text").data()
    lines = listing.replace("\n", "; ").split("; ")
    found = [is_rv32imafc(bits) for _, bits in instructions_of(code)]
    assert dict(zip(lines, found, strict=True)) == dict.fromkeys(lines, ours)


def test_a_program_with_a_foreign_instruction_is_refused(tmp_path):
    text = "__attribute__((used, retain)) int count(int x) { return __builtin_clz(x); }"
    (tmp_path / "a.c").write_text(text)
    with pytest.raises(ToolError, match="count has the instruction 0x60051513"):
        compile_program(["-O2", "-mcpu=generic_rv32+m+a+f+c+zbb", str(tmp_path / "a.c")])


@pytest.mark.parametrize("build", [runtime_program, built_by_gcc])
def test_runtime_pager_and_tokenizer_take_at_most_64_kib(build):
    program = build()
    assert {"piq_feed", "piq_take_page", "piq_encode", "piq_decode"} <= program.addresses.keys()
    assert program.size <= 64 << 10


def test_every_entry_fits_the_stack():
    program = runtime_program()
    entries = [name for name in program.addresses if name.startswith("device_")]
    assert max(worst_stack_bytes(program, name) for name in entries) <= 2048 < STACK_BYTES


@pytest.mark.parametrize("entry", ["call_directly", "call_through_a_pointer"])
def test_the_bound_is_the_deepest_path(entry):
    emulator = Emulator(faults(), {})
    emulator.call(entry, 1)
    assert 0 <= worst_stack_bytes(faults(), entry) - emulator.stack_bytes_used < 16


def test_recursion_has_no_bound():
    with pytest.raises(ToolError, match="descend is recursive"):
        worst_stack_bytes(faults(), "descend")
