"""The boot ROM and the program, cross-compiled for the soft core."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from piq_hw.errors import ToolError
from piq_hw.hardware import coprocessor
from piq_hw.runtime import builds, recipe
from piq_hw.soc.flash import CONTENTS_STRUCT, MAGIC
from piq_hw.soc.instructions import with_custom_floats
from piq_hw.toolchain.builds import cached_build
from piq_hw.toolchain.includes import compiled_sources
from piq_hw.toolchain.programs import require_module, run

_CORE = "generic_rv32+m+zicsr+zifencei"
_FLAGS = (
    *("-target", "riscv32-freestanding-none", "-I.", "-fomit-frame-pointer", "-Wno-pass-failed"),
    *("-ffunction-sections", "-fdata-sections"),
)
_SOURCES = ("src/*.c", "drivers/piq_fpga.c", "programs/sha256.c", "ports/litex/*.c")
_SELDOM_RUN = ("tokenizer*.c", "image.c", "pager.c", "session.c", "main.c", "start.c", "console.c")


@dataclass(frozen=True)
class Program:
    binary: bytes
    functions: dict[str, range]
    """The addresses of each. Static functions of the same name get a number."""


def boot_rom(constants: Mapping[str, int]) -> bytes:
    sources = [_port("boot.c"), _port("console.c")]
    return _build(constants, "boot.ld", [], sources, float_unit=True).binary


def build_program(constants: Mapping[str, int], *, float_unit: bool = True) -> Program:
    """Without the float unit, floats are the compiler's routines. It suits any model."""
    firmware = builds.firmware_folder()
    sources = {path for pattern in _SOURCES for path in firmware.glob(pattern)} - {_port("boot.c")}
    small = {path for path in sources if any(map(path.match, _SELDOM_RUN))}
    return _build(constants, "program.ld", sorted(sources - small), sorted(small), float_unit)


def _port(name: str) -> Path:
    return builds.firmware_folder() / "ports" / "litex" / name


def _header(constants: Mapping[str, int]) -> str:
    numbers = {f"SYSTEM_{name}": value for name, value in constants.items()}
    numbers |= {f"ROUNDING_{op.name}": op.value for op in coprocessor.RoundingOperation}
    numbers |= {"ROUNDING_UNIT": coprocessor.ROUNDING_UNIT, "CONTENTS_MAGIC": MAGIC}
    numbers |= {"CUSTOM_OPCODE": coprocessor.CUSTOM_OPCODE}
    lines = [f"#define {name} {value:#x}u" for name, value in numbers.items()]
    return "\n".join(["#include <stdint.h>", *lines, CONTENTS_STRUCT])


def _build(
    constants: Mapping[str, int],
    script: str,
    quick: Sequence[Path],
    small: Sequence[Path],
    float_unit: bool,
) -> Program:
    """Some sources are compiled for speed and some for size."""
    compiler, firmware = builds.cross_compiler(), builds.firmware_folder()
    regions = (name for name in constants if name.startswith(("ROM_", "SRAM_")))
    memory_map = "".join(f"{name} = {constants[name]:#x};\n" for name in regions)
    texts = {
        "system.h": _header(constants),
        "link.ld": memory_map + _port(script).read_text(encoding="utf-8"),
    }
    flags = [*recipe.FLAGS, *_FLAGS, f"-mcpu={_CORE}{'+zfinx' * float_unit}"]
    headers = f"-I{firmware / 'include'}"
    steps = [
        ["-Os", "-r", *map(str, small), "-o", "small.o"],
        [*map(str, quick), "small.o", "-Wl,--gc-sections", "-T", "link.ld", "-o", "program.elf"],
    ]

    def build(folder: Path) -> None:
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        for step in steps:
            run("the C compiler", [*compiler, *flags, headers, *step], folder)

    sources = compiled_sources([headers, *map(str, [*small, *quick])])
    placeless = str(steps).replace(str(firmware), "")
    inputs: list[str | bytes] = [*texts.values(), *flags, placeless, *sources, version("ziglang")]
    return _read(cached_build("programs", inputs, build) / "program.elf")


def _read(path: Path) -> Program:
    require_module("elftools")
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        elf: Any = ELFFile(file)
        code, data = (elf.get_section_by_name(name) for name in (".text", ".data"))
        if code["sh_addr"] + code["sh_size"] != data["sh_addr"]:
            raise ToolError("the linker left a gap in the program. Please report it.")
        binary = with_custom_floats(np.frombuffer(code.data(), "<u4")).tobytes() + data.data()
        functions: dict[str, range] = {}
        for symbol in elf.get_section_by_name(".symtab").iter_symbols():
            if symbol["st_info"]["type"] == "STT_FUNC":
                name = symbol.name + f".{len(functions)}" * (symbol.name in functions)
                functions[name] = range(symbol["st_value"], symbol["st_value"] + symbol["st_size"])
    return Program(binary, functions)
