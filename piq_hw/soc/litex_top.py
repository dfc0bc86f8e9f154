"""The top level, in LiteX: core, buses, UART, flash and SDRAM, around piq-hw's own modules.

It runs as a program, since LiteX takes over logging and the working folder. It reads
`settings.json`, and writes `top.v`, `registers.json` and, for the board, `top.lpf`.
"""

import json
from pathlib import Path
from typing import Any

from litedram.frontend.axi import LiteDRAMAXI2Native
from litedram.modules import MT48LC16M16
from litedram.phy import GENSDRPHY
from litedram.phy.model import SDRAMPHYModel, get_sdram_phy_settings
from litespi.modules import IS25LP128
from litespi.opcodes import SpiNorFlashOpCodes
from litex.build.generic_platform import IOStandard, Pins, Subsignal
from litex.build.io import DDROutput
from litex.build.sim import SimPlatform
from litex.soc.cores.clock import ECP5PLL
from litex.soc.integration.export import get_csr_json
from litex.soc.integration.soc import SoCRegion
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect import axi, wishbone
from litex_boards.platforms import radiona_ulx3s
from migen import Cat, ClockDomain, ClockSignal, Instance, Module, ResetSignal

from piq_hw.hardware import standalone
from piq_hw.hardware.standalone import ADDRESSES

_HERTZ = standalone.CLOCK_MHZ * 1e6
_SIMULATED_PINS = [
    ("clock", 0, Pins(1)),
    ("reset", 0, Pins(1)),
    ("serial", 0, *(Subsignal(name, Pins(1)) for name in ("tx", "rx"))),
    ("spiflash", 0, *(Subsignal(name, Pins(1)) for name in ("clk", "cs_n", "mosi", "miso"))),
    ("sdram", 0, Subsignal("command", Pins(5)), Subsignal("a", Pins(13))),
]
_CHANNELS = ("ar", "aw", "r", "w", "b")


class _Clocks(Module):
    def __init__(self, platform: Any, simulated: bool) -> None:
        self.clock_domains.cd_sys = ClockDomain("sys")
        if simulated:
            self.comb += self.cd_sys.clk.eq(platform.request("clock"))
            self.comb += self.cd_sys.rst.eq(platform.request("reset"))
            return
        self.clock_domains.cd_sdram = ClockDomain("sdram")
        self.submodules.pll = pll = ECP5PLL()
        self.comb += pll.reset.eq(platform.request("rst"))
        pll.register_clkin(platform.request("clk25"), 25e6)
        pll.create_clkout(self.cd_sys, _HERTZ, margin=0)
        pll.create_clkout(self.cd_sdram, _HERTZ, phase=90, margin=0)
        self.specials += DDROutput(1, 0, platform.request("sdram_clock"), ClockSignal("sdram"))
        # The board's ESP32 would otherwise reset the FPGA.
        pins = Pins(standalone.ESP32_GPIO0_PINS)
        platform.add_extension([("esp32_gpio0", 0, pins, IOStandard("LVCMOS33"))])
        self.comb += platform.request("esp32_gpio0").eq(0b11)


class _Top(SoCCore):
    mem_map = SoCCore.mem_map | ADDRESSES

    def __init__(self, platform: Any, settings: dict[str, Any]) -> None:
        self.crg = _Clocks(platform, settings["simulated"])
        super().__init__(
            platform,
            _HERTZ,
            cpu_type="vexriscv",
            cpu_variant="full+cfu",
            cpu_cfu="settings.json",  # LiteX wants the name of a file, and never reads it.
            bus_bursting=True,
            integrated_rom_size=standalone.ROM_BYTES,
            integrated_sram_size=standalone.SRAM_BYTES,
            uart_baudrate=standalone.BAUD,
            uart_fifo_depth=64,
            with_timer=False,
            with_ctrl=False,
        )
        # LiteX would give the module another name, and its reset too.
        ports = self.cpu.cfu_params
        del self.cpu.cfu_params
        self.specials += Instance("piq_coprocessor", i_rst=ports.pop("i_reset"), **ports)
        self._add_sdram(settings["simulated"])
        self._add_flash(settings["simulated"])
        self._add_accelerator(settings["modules"], settings["weight_ram_bytes"])

    def _add_sdram(self, simulated: bool) -> None:
        chip = MT48LC16M16(_HERTZ, "1:1")
        if simulated:
            phy = get_sdram_phy_settings("SDR", 16, _HERTZ)
            phy.read_latency = phy.cl + 1  # As on the board.
            self.sdrphy = SDRAMPHYModel(chip, phy, clk_freq=_HERTZ)
            pads, sent = self.platform.request("sdram"), self.sdrphy.dfi.p0
            self.comb += pads.command.eq(
                Cat(sent.we_n, sent.cas_n, sent.ras_n, sent.cs_n, sent.cke)
            )
            self.comb += pads.a.eq(sent.address)
        else:
            self.sdrphy = GENSDRPHY(self.platform.request("sdram"), _HERTZ)
        self.add_sdram(
            phy=self.sdrphy,
            module=chip,
            l2_cache_size=standalone.L2_BYTES,
            l2_cache_min_data_width=256,
            l2_cache_full_memory_we=False,
        )
        self.add_constant("SDRAM_CAS_LATENCY", self.sdrphy.settings.cl)

    def _add_flash(self, simulated: bool) -> None:
        """The plain read command, on one wire, works on each chip that the board has come with."""
        self.add_spi_flash(
            mode="1x", module=IS25LP128(SpiNorFlashOpCodes.READ_1_1_1), with_master=False
        )
        if not simulated:
            pads = self.platform.lookup_request("spiflash")
            self.comb += [pads.wp.eq(1), pads.hold.eq(1)]

    def _add_accelerator(self, modules: dict[str, dict[str, Any]], weight_ram_bytes: int) -> None:
        ports = modules["piq_accelerator"]
        registers = axi.AXILiteInterface()
        weights, vectors = (
            axi.AXIInterface(ports[f"m_axi_{name}_rdata"][1], id_width=1)
            for name in ("weights0", "vectors")
        )
        buses = {"s_axi": registers, "m_axi_weights0": weights, "m_axi_vectors": vectors}
        self._instantiate("piq_accelerator", ports, buses)
        self._map("registers", registers, 0x100)

        rams = {"vectors": (vectors, standalone.VECTOR_BYTES)}
        if weight_ram_bytes:
            rams["weights"] = (weights, weight_ram_bytes)
        else:
            self.weight_reader = LiteDRAMAXI2Native(weights, self.sdram.crossbar.get_port())
        for name, (shared, size) in rams.items():
            bus = wishbone.Interface()
            self._instantiate(f"piq_{name}", modules[f"piq_{name}"], {"axi": shared, "bus": bus})
            self._map(name, bus, size)

    def _map(self, name: str, bus: Any, size: int) -> None:
        self.bus.add_slave(name, bus, SoCRegion(ADDRESSES[name], size, cached=False))

    def _instantiate(self, module: str, ports: dict[str, Any], buses: dict[str, Any]) -> None:
        """`ports` has each one's direction and width, by a name such as s_axi_arvalid."""
        wires = {"clk": ClockSignal(), "rst": ResetSignal()}
        wires |= {"aclk": ClockSignal(), "aresetn": ~ResetSignal()}
        for prefix, bus in buses.items():
            for port in ports:
                if port.startswith(f"{prefix}_"):
                    signal = _signal_of(bus, port.removeprefix(f"{prefix}_"))
                    width = ports[port][1]
                    wires[port] = signal if len(signal) <= width else signal[:width]
        connected = {f"{ports[name][0][0]}_{name}": wires[name] for name in ports if name in wires}
        self.specials += Instance(module, **connected)


def _signal_of(bus: Any, name: str) -> Any:
    if isinstance(bus, wishbone.Interface):
        return getattr(bus, name)
    channel = next(channel for channel in _CHANNELS if name.startswith(channel))
    return getattr(getattr(bus, channel), name.removeprefix(channel))


def main() -> None:
    settings = json.loads(Path("settings.json").read_bytes())
    if settings["simulated"]:
        platform = SimPlatform("simulated", _SIMULATED_PINS)
        top = _Top(platform, settings)
        top.finalize()
        fragment = top.get_fragment()
        platform.finalize(fragment)
        platform.get_verilog(fragment, name="top").write("top.v")
    else:
        platform = radiona_ulx3s.Platform(device=standalone.PART)
        top = _Top(platform, settings)
        top.finalize()
        platform.build(top, build_dir=".", build_name="top", run=False)
    registers = get_csr_json(top.csr_regions, top.constants, top.mem_regions)
    Path("registers.json").write_text(registers, encoding="utf-8")


if __name__ == "__main__":
    main()
