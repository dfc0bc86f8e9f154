"""The loader's way to the accelerator's registers."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.boards.gateware.buses import ACCESS


class RegisterBridge(wiring.Component):
    """An AXI4-Lite master. A word is written at its last byte and read at its first.

    A read's answer is left on the bus until the next word, so that its bytes belong together.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "access": In(ACCESS),
                "awaddr": Out(8),
                "awvalid": Out(1),
                "awready": In(1),
                "wdata": Out(32),
                "wstrb": Out(4, init=0b1111),
                "wvalid": Out(1),
                "wready": In(1),
                "bvalid": In(1),
                "bready": Out(1, init=1),
                "araddr": Out(8),
                "arvalid": Out(1),
                "arready": In(1),
                "rdata": In(32),
                "rvalid": In(1),
                "rready": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        access, reading = self.access, Signal()
        lane, word = access.address[:2], Cat(0, 0, access.address[2:8])
        earlier = Signal(24, reset_less=True)
        m.d.comb += [
            self.awaddr.eq(word),
            self.araddr.eq(word),
            self.wdata.eq(Cat(earlier, access.data)),
            self.rready.eq(access.start & (access.write | (lane == 0))),
            access.reply.eq(self.rdata.word_select(lane, 8)),
        ]
        for valid, ready in (
            (self.awvalid, self.awready),
            (self.wvalid, self.wready),
            (self.arvalid, self.arready),
        ):
            with m.If(ready):
                m.d.sync += valid.eq(0)
        m.d.sync += access.done.eq(self.bvalid)
        with m.If(reading & self.rvalid):
            m.d.sync += [reading.eq(0), access.done.eq(1)]
        with m.If(access.start):
            with m.If(access.write & (lane == 3)):
                m.d.sync += [self.awvalid.eq(1), self.wvalid.eq(1)]
            with m.Elif(~access.write & (lane == 0)):
                m.d.sync += [self.arvalid.eq(1), reading.eq(1)]
            with m.Else():
                m.d.sync += [earlier.eq(Cat(earlier[8:], access.data)), access.done.eq(1)]
        return m
