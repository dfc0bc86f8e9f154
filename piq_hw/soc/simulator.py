"""The whole system in Verilator, from reset until its program waits for a key."""

import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from piq_hw.errors import ToolError
from piq_hw.files import shipped
from piq_hw.hardware.standalone import ADDRESSES, BAUD, CLOCK_MHZ, FLASH_OFFSET
from piq_hw.soc.gateware import Gateware
from piq_hw.soc.program import Program
from piq_hw.toolchain.builds import cached_build
from piq_hw.toolchain.programs import find_program, first_error, run
from piq_hw.toolchain.verilator import verilate

_FLAGS = ("--no-timing", "-Wno-lint", "-Wno-style")
_MARK = "piq_step"
_HELPERS = ("__", "mem", "sqrt", "compiler_rt", "OUTLINED")
"""Their cycles count for their callers."""


@dataclass
class Run:
    uart: bytearray = field(default_factory=bytearray)
    spans: list[Counter[str]] = field(default_factory=list)
    """Each function's cycles: up to the first `piq_step`, and from each one to the next."""
    sdram_setups: list[tuple[int, int]] = field(default_factory=list)
    """Each value of the mode register, with the refreshes before it."""


def build_simulator(gateware: Gateware) -> Path:
    sources = [shipped("sim/standalone.v"), shipped("sim/standalone.cpp")]

    def build(folder: Path) -> None:
        compiler = find_program("c++")
        with tempfile.TemporaryDirectory(dir=folder) as name:
            scratch = Path(name)
            (scratch / "system.v").write_text(gateware.verilog, encoding="utf-8")
            (scratch / "board.v").write_bytes(sources[0].read_bytes())
            flags = verilate(scratch, "standalone", [*_FLAGS, "system.v", "board.v"])
            command = [compiler, "-std=c++17", "-O1", "-w", "-pthread", "-I.", *flags, "design.cpp"]
            run("the C++ compiler", [*command, sources[1], "-o", folder / "simulator"], scratch)

    inputs = [gateware.verilog, *_FLAGS, *(source.read_text("utf-8") for source in sources)]
    return cached_build("simulators", inputs, build) / "simulator"


def run_system(
    simulator: Path,
    flash: bytes,
    program: Program,
    *,
    patience: int,
    keys: bytes = b"",
    on_event: Callable[[Run], None] = lambda _: None,
) -> Run:
    """It fails after `patience` cycles in which the program neither steps nor prints."""
    names = ["boot", *(name for name in program.functions if not name.startswith(_HELPERS))]
    start, owners = ADDRESSES["sram"], np.zeros(len(program.binary) // 4, "<u2")
    for number, name in enumerate(names[1:], 1):
        addresses = program.functions[name]
        owners[(addresses.start - start) // 4 : (addresses.stop - start) // 4] = number
    bit_cycles = round(CLOCK_MHZ * 1e6 / BAUD)
    arguments = (FLASH_OFFSET, bit_cycles, start, program.functions[_MARK].start, patience)

    result = Run()
    with tempfile.TemporaryDirectory() as folder:
        inputs = {"flash.bin": flash, "keys.txt": keys, "owners.bin": owners.tobytes()}
        for name, contents in inputs.items():
            Path(folder, name).write_bytes(contents)
        command, pipe = [str(simulator), *map(str, arguments)], subprocess.PIPE
        with subprocess.Popen(command, cwd=folder, stdout=pipe, stderr=pipe, text=True) as process:
            assert process.stdout and process.stderr
            try:
                for line in process.stdout:
                    _record(result, line, names)
                    on_event(result)
            except BaseException:
                process.kill()
                raise
            if process.wait():
                raise ToolError(f"the simulation stopped: {first_error(process.stderr.read())}")
    return result


def _record(result: Run, line: str, names: list[str]) -> None:
    event, *words = line.split()
    numbers = [int(word) for word in words]
    if event == "byte":
        result.uart.extend(numbers)
    elif event == "sdram":
        result.sdram_setups.append((numbers[0], numbers[1]))
    else:
        result.spans.append(+Counter(dict(zip(names, numbers, strict=False))))
