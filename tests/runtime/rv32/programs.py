from functools import cache
from pathlib import Path

from piq_hw.runtime import builds
from piq_hw.runtime.rv32.program import OBJECT_FLAGS, compile_program, device_sources, link_program
from piq_hw.toolchain.programs import find_program, locate_program


@cache
def faults():
    source = Path(__file__).with_name("faults.c")
    return compile_program(["-O2", str(source)])


def riscv_gcc():
    return [locate_program("riscv64-elf-gcc") or find_program("riscv64-unknown-elf-gcc")]


@cache
def built_by_gcc():
    """ESP-IDF's compiler is GCC, and these are its flags for the ESP32-P4."""
    flags = ["-march=rv32imafc_zicsr_zifencei", "-mabi=ilp32f", "-Werror", *OBJECT_FLAGS]
    return link_program(builds.build_firmware(riscv_gcc, [*device_sources(), *flags]) / "program.o")
