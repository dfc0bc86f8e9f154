"""On-chip RAM, for the weights or the vectors."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from piq_hw.boards.gateware.buses import words
from piq_hw.rtl.parts import delayed, register

_FAR_FLUNG_BYTES = 128 * 1024
"""A larger RAM spans the chip, and its words take a cycle more to cross it."""


class Ram(wiring.Component):
    """Takes a request every cycle, unless a beat of its AXI4 write channels takes the one port.

    It has registers on both sides. `style` is Yosys's `ram_style`.
    """

    def __init__(self, size: int, word_bytes: int, style: str) -> None:
        self._depth, self._bytes, self._style = size // word_bytes, word_bytes, style
        super().__init__(
            {"bus": In(words(word_bytes, (self._depth - 1).bit_length()))}
            | {"awaddr": In(range(size)), "awvalid": In(1), "awready": Out(1, init=1)}
            | {"wdata": In(8 * word_bytes), "wstrb": In(word_bytes), "wlast": In(1)}
            | {"wvalid": In(1), "wready": Out(1), "bvalid": Out(1), "bready": In(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bus, written = self.bus, self.wvalid & self.wready
        write_at = Signal(len(bus.address), reset_less=True)
        with m.If(self.awready):
            m.d.sync += write_at.eq(self.awaddr[self._bytes.bit_length() - 1 :])
            m.d.sync += [self.awready.eq(~self.awvalid), self.wready.eq(self.awvalid)]
        with m.If(written):
            m.d.sync += write_at.eq(write_at + 1)
            m.d.sync += [self.wready.eq(~self.wlast), self.bvalid.eq(self.wlast)]
        with m.If(self.bvalid & self.bready):
            m.d.sync += [self.bvalid.eq(0), self.awready.eq(1)]

        address = register(m, "address", Mux(written, write_at, bus.address))
        lanes = register(m, "lanes", Mux(written, self.wstrb, bus.write_lanes))
        data = register(m, "data", Mux(written, self.wdata, bus.write_byte.replicate(self._bytes)))
        attributes = {"ram_style": self._style, "no_rw_check": 1}
        ram = memory.Memory(shape=len(data), depth=self._depth, init=[], attrs=attributes)
        m.submodules.ram = ram
        into, out = ram.write_port(granularity=8), ram.read_port()
        m.d.comb += [into.addr.eq(address), into.en.eq(lanes), into.data.eq(data)]
        m.d.comb += out.addr.eq(address)
        if self._style == "huge":  # iCE40's SPRAM cannot read while it writes
            m.d.comb += out.en.eq(~lanes.any())

        tag = Signal.like(bus.tag)
        with m.If(bus.valid & bus.ready):
            m.d.comb += tag.eq(bus.tag)
        word, stages = out.data, 1 + (self._depth * self._bytes > _FAR_FLUNG_BYTES)
        for stage in range(stages):
            word = register(m, f"word_{stage}", word)
        m.d.comb += [bus.ready.eq(~written), bus.word.eq(word)]
        m.d.comb += bus.word_tag.eq(delayed(m, "tag", tag, 2 + stages))
        return m
