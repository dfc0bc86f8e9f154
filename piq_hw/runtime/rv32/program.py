"""Building and reading the machine code that the emulator runs."""

import sys
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

from piq_hw.errors import ToolError
from piq_hw.runtime import builds, recipe
from piq_hw.runtime.rv32.guarded import guard
from piq_hw.runtime.rv32.isa import instructions_of, is_rv32imafc
from piq_hw.toolchain.builds import cached_build
from piq_hw.toolchain.programs import require_module, run

ZIG_FLAGS = (
    *("-target", "riscv32-freestanding-none", "-mcpu=generic_rv32+m+a+f+c", "-mabi=ilp32f"),
    "-fstack-size-section",
)
OBJECT_FLAGS = (
    *("-ffreestanding", "-fomit-frame-pointer", "-ffunction-sections", "-fdata-sections"),
    *("-g0", "-r", "-nostdlib", "-o", "program.o"),
)


@dataclass(frozen=True)
class Section:
    address: int
    data: bytes


@dataclass(frozen=True)
class Function:
    name: str
    """Static functions may share one."""
    address: int
    size: int


class Program:
    """A linked ELF file, all of whose code is rv32imafc."""

    def __init__(self, path: Path) -> None:
        require_module("elftools")
        from elftools.elf.elffile import ELFFile

        elf: Any = ELFFile(BytesIO(path.read_bytes()))
        self.elf = elf
        self.code, self.constants, self.variables = map(
            self._section, (".text", ".rodata", ".data")
        )
        self.functions = sorted(
            (
                Function(symbol.name, symbol["st_value"], symbol["st_size"])
                for symbol in self.elf.get_section_by_name(".symtab").iter_symbols()
                if symbol["st_info"]["type"] == "STT_FUNC"
            ),
            key=lambda function: function.address,
        )
        self.addresses = {function.name: function.address for function in self.functions}
        for offset, bits in instructions_of(self.code.data):
            if not is_rv32imafc(bits):
                name = self.function_at(self.code.address + offset).name
                raise ToolError(f"{name} has the instruction {bits:#x}, which rv32imafc lacks.")
        self.guarded = guard(self.code.address, self.code.data)

    @property
    def size(self) -> int:
        """Of the code and the constants."""
        return len(self.code.data) + len(self.constants.data)

    def function_at(self, address: int) -> Function:
        return self.functions[bisect_right(self.functions, address, key=lambda f: f.address) - 1]

    def _section(self, name: str) -> Section:
        found = self.elf.get_section_by_name(name)
        return Section(found["sh_addr"], found.data()) if found else Section(0, b"")


def device_sources() -> list[str]:
    """With the flags that any compiler needs."""
    port = port_folder()
    core = recipe.core_arguments(builds.firmware_folder())
    return [*core, str(port / "device.c"), str(port / "memory.c")]


def port_folder() -> Path:
    return builds.firmware_folder() / "ports/emulator"


def compile_program(arguments: Sequence[str]) -> Program:
    """With zig."""
    flags = [*ZIG_FLAGS, *arguments, *OBJECT_FLAGS]
    return link_program(builds.build_firmware(builds.cross_compiler, flags) / "program.o")


def link_program(compiled: Path) -> Program:
    require_module("ziglang")
    script = port_folder() / "device.ld"
    # The relocations give the call graph.
    command: list[str | Path] = [sys.executable, "-P", "-m", "ziglang", "ld.lld", "--emit-relocs"]
    command += ["--gc-sections", "--entry=0", "-T", script, compiled, "-o", "program.elf"]
    inputs = [compiled.read_bytes(), script.read_bytes()]
    folder = cached_build("rv32", inputs, lambda folder: run("the linker", command, folder))
    return Program(folder / "program.elf")


@cache
def runtime_program() -> Program:
    return compile_program(device_sources())
