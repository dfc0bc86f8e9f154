"""Shares a memory between the accelerator's bursts and the loader's bytes."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.boards.gateware.buses import ACCESS, words

_AXI_PAGE_BITS = 12


class Bursts(wiring.Component):
    """A read-only AXI4 slave whose master always takes the data. One burst waits while another
    runs, so the memory sees no gap between them."""

    def __init__(self, word_bytes: int, address_bits: int) -> None:
        self._shift = word_bytes.bit_length() - 1
        super().__init__(
            {"access": In(ACCESS), "bus": Out(words(word_bytes, address_bits))}
            | {"araddr": In(self._shift + address_bits), "arlen": In(8)}
            | {"arvalid": In(1), "arready": Out(1)}
            | {"rdata": Out(8 * word_bytes), "rlast": Out(1), "rvalid": Out(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        access, bus, shift = self.access, self.bus, self._shift
        lane = access.address[:shift]
        queued, loader_waits = Signal(), Signal()
        next_address = Signal(len(bus.address), reset_less=True)
        next_length, left = Signal(8, reset_less=True), Signal(8, reset_less=True)

        m.d.comb += self.arready.eq(~queued)
        with m.If(~queued):
            m.d.sync += [next_address.eq(self.araddr[shift:]), next_length.eq(self.arlen)]
            m.d.sync += queued.eq(self.arvalid)

        with m.If(~bus.valid | bus.ready & bus.tag.last):
            m.d.sync += [bus.valid.eq(queued | loader_waits), bus.write_lanes.eq(0)]
            m.d.sync += [bus.tag.beat.eq(queued), bus.tag.for_loader.eq(~queued)]
            with m.If(queued):
                m.d.sync += [bus.address.eq(next_address), left.eq(next_length), queued.eq(0)]
                m.d.sync += bus.tag.last.eq(next_length == 0)
            with m.Else():
                m.d.sync += [bus.address.eq(access.address[shift:]), bus.tag.last.eq(1)]
                m.d.sync += bus.write_lanes.eq((loader_waits & access.write) << lane)
                m.d.sync += loader_waits.eq(0)
        with m.Elif(bus.ready):
            within_page = bus.address[: _AXI_PAGE_BITS - shift]
            m.d.sync += [within_page.eq(within_page + 1), left.eq(left - 1)]
            m.d.sync += bus.tag.last.eq(left == 1)
        with m.If(access.start):
            m.d.sync += loader_waits.eq(1)

        reply = Signal(8, reset_less=True)
        m.d.sync += [
            reply.eq(bus.word.word_select(lane, 8)),
            access.done.eq(bus.word_tag.for_loader),
        ]
        m.d.comb += [
            bus.write_byte.eq(access.data),
            access.reply.eq(reply),
            self.rdata.eq(bus.word),
        ]
        m.d.comb += [self.rvalid.eq(bus.word_tag.beat), self.rlast.eq(bus.word_tag.last)]
        return m
