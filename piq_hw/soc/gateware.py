"""The whole system as one Verilog file, for the board or for simulation."""

import json
import re
import sys
import zlib
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import numpy as np
from amaranth.lib import wiring

from piq_hw.hardware import standalone
from piq_hw.hardware.standalone import VECTOR_BYTES, System
from piq_hw.rtl.coprocessor import Coprocessor
from piq_hw.rtl.shared_ram import SharedRam
from piq_hw.rtl.verilog import accelerator_verilog, ports_of, verilog_of
from piq_hw.soc.program import boot_rom
from piq_hw.toolchain.builds import cached_build
from piq_hw.toolchain.harness import module_ports
from piq_hw.toolchain.programs import require_extra, run

TOP = "piq_standalone"
_PACKAGES = ("litex", "litedram", "litespi", "litex_boards", "migen", "pythondata_cpu_vexriscv")


@dataclass(frozen=True)
class Gateware:
    verilog: str
    """With the boot ROM's contents."""
    pins: str | None
    constants: dict[str, int]
    """What a program needs to know of it, by the names in `system.h`."""


def make_gateware(system: System, *, simulated: bool = False) -> Gateware:
    """In simulation, LiteDRAM's model stands for the SDRAM and its pins, and there is no PLL."""
    require_extra("standalone")
    modules = _own_modules(system)
    folder = _run_litex(system, modules, simulated)
    constants = _constants(system, json.loads((folder / "registers.json").read_bytes()))
    top = _with_rom((folder / "top.v").read_text(encoding="utf-8"), boot_rom(constants))
    core = files("pythondata_cpu_vexriscv") / "verilog/VexRiscv_FullCfu.v"
    verilog = "\n".join([top, *modules.values(), core.read_text(encoding="utf-8")])
    pins = None if simulated else (folder / "top.lpf").read_text(encoding="utf-8") + "\n"
    return Gateware(verilog, pins, constants)


def _own_modules(system: System) -> dict[str, str]:
    accelerator = system.accelerator
    parts: dict[str, wiring.Component] = {
        "piq_coprocessor": Coprocessor(system.max_columns),
        "piq_vectors": SharedRam(VECTOR_BYTES, accelerator.vector_bytes, writes=True),
    }
    if system.weight_ram_bytes:
        size, beat = system.weight_ram_bytes, accelerator.port_bytes
        parts["piq_weights"] = SharedRam(size, beat, writes=False)
    modules = {name: verilog_of(part, name, ports_of(part)) for name, part in parts.items()}
    return modules | {"piq_accelerator": accelerator_verilog(accelerator)}


def _run_litex(system: System, modules: dict[str, str], simulated: bool) -> Path:
    ports = {name: module_ports(verilog, name) for name, verilog in modules.items()}
    settings = json.dumps(
        {"simulated": simulated, "weight_ram_bytes": system.weight_ram_bytes, "modules": ports}
    )
    sources = [Path(__file__).with_name("litex_top.py"), Path(standalone.__file__)]

    def build(folder: Path) -> None:
        (folder / "settings.json").write_text(settings, encoding="utf-8")
        run("LiteX", [sys.executable, "-P", "-m", "piq_hw.soc.litex_top"], folder)

    inputs = [settings, *(path.read_text("utf-8") for path in sources), *map(version, _PACKAGES)]
    return cached_build("systems", inputs, build)


def _constants(system: System, litex: dict[str, dict[str, object]]) -> dict[str, int]:
    constants = {f"{name}_address": address for name, address in standalone.ADDRESSES.items()}
    for name, register in litex["csr_registers"].items():
        assert isinstance(register, dict)
        constants[f"{name}_address"] = register["addr"]
    sizes = [f"{name}_bytes" for name in ("rom", "sram", "vector", "sdram", "l2")]
    sizes += ["flash_offset", "clock_mhz"]
    constants |= {name: getattr(standalone, name.upper()) for name in sizes}
    constants["sdram_cas_latency"] = int(str(litex["constants"]["sdram_cas_latency"]))
    constants["weight_ram_bytes"] = system.weight_ram_bytes
    # Systems with the same signature run the same flash images.
    constants["signature"] = zlib.crc32(f"{system.accelerator.signature} {constants}".encode())
    return {name.upper(): value for name, value in constants.items()}


def _with_rom(top: str, rom: bytes) -> str:
    """Also drops LiteX's comments, which hold the date, and names the module."""
    words = np.frombuffer(rom, "<u4")
    contents = "\n\t".join(f"rom[{n}] = 32'h{word:08x};" for n, word in enumerate(words))
    top = re.sub(r"^[ \t]*//[^\n]*\n|/\*.*?\*/", "", top, flags=re.M | re.S)
    top = re.sub(r'\$readmemh\("top_rom\.init", rom\);', contents, top)
    top = re.sub(r"\$readmemh\(.*\);", "", top)
    return top.replace("module top (", f"module {TOP} (")
