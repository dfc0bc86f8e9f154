"""Block RAM for a fast clock."""

from typing import Any

from amaranth import Module, Signal

from piq_hw.rtl import ecp5
from piq_hw.rtl.parts import Port, block_ram, ram_ports


def registered_ram(m: Module, platform: Any, name: str, bits: int, depth: int) -> tuple[Port, Port]:
    """A `block_ram` whose reads take two cycles of `en`."""
    if platform == "ecp5" and depth <= ecp5.MAX_DEPTH:
        write, read = ram_ports(name, bits, depth)
        ecp5.registered_ram(m, name, write, read)
        return write, read
    write, read = block_ram(m, name, bits, depth)
    held = Signal(bits, name=f"{name}_held", reset_less=True)
    with m.If(read.en):
        m.d.sync += held.eq(read.data)
    return write, Port(read.addr, held, read.en)
