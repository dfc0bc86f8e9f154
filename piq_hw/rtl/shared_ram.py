"""On-chip RAM that a soft core and the accelerator take turns to use."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from piq_hw.rtl.accelerator.axi import axi4
from piq_hw.rtl.parts import pick, register

WISHBONE = wiring.Signature(
    {"adr": Out(30), "dat_w": Out(32), "sel": Out(4), "we": Out(1), "cyc": Out(1), "stb": Out(1)}
    | {"dat_r": In(32), "ack": In(1)}
)


class SharedRam(wiring.Component):
    """`axi` serves the accelerator: incrementing bursts of whole beats, one beat a cycle with no
    gap between bursts, and RREADY and BREADY always high. The core's `bus` waits while it does.
    Addresses wrap at the next power of two.
    """

    def __init__(self, size: int, beat_bytes: int, *, writes: bool) -> None:
        self._depth, self._beat_bytes, self._writes = size // beat_bytes, beat_bytes, writes
        super().__init__({"axi": In(axi4(32, beat_bytes, writes=writes)), "bus": In(WISHBONE)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        axi, bus, words = self.axi, self.bus, self._beat_bytes // 4
        attributes = {"ram_style": "block", "no_rw_check": 1}
        m.submodules.ram = ram = memory.Memory(
            shape=32 * words, depth=self._depth, init=[], attrs=attributes
        )
        read, write = ram.read_port(), ram.write_port(granularity=8)
        word_bits = words.bit_length() - 1
        word, line = bus.adr[:word_bits], bus.adr[word_bits:]

        reading, address, left = Signal(), Signal.like(read.addr), Signal.like(axi.arlen)
        m.d.comb += [axi.arready.eq(~reading | (left == 0)), axi.rdata.eq(read.data)]
        m.d.sync += [axi.rvalid.eq(reading), axi.rlast.eq(left == 0)]
        with m.If(axi.arready):
            m.d.sync += [reading.eq(axi.arvalid), left.eq(axi.arlen)]
            m.d.sync += address.eq(axi.araddr[2 + word_bits :])
        with m.Else():
            m.d.sync += [left.eq(left - 1), address.eq(address + 1)]

        writing = Signal()
        served = bus.cyc & bus.stb & ~bus.ack & ~reading & ~writing
        m.d.sync += bus.ack.eq(served)
        parts = [read.data.word_select(n, 32) for n in range(words)]
        m.d.comb += [
            read.addr.eq(Mux(reading, address, line)),
            bus.dat_r.eq(pick(parts, register(m, "word", word)) if word_bits else read.data),
            write.addr.eq(line),
            write.data.eq(bus.dat_w.replicate(words)),
            write.en.eq(Cat(Mux(served & bus.we & (word == n), bus.sel, 0) for n in range(words))),
        ]
        if self._writes:
            self._take_writes(m, write, writing, self.axi.awaddr[2 + word_bits :])
        return m

    def _take_writes(self, m: Module, write: Any, writing: Signal, first: Value) -> None:
        axi, address = self.axi, Signal.like(write.addr)
        ends = writing & axi.wvalid & axi.wlast
        m.d.comb += [axi.awready.eq(~writing | ends), axi.wready.eq(writing)]
        m.d.sync += axi.bvalid.eq(ends)
        with m.If(axi.awready):
            m.d.sync += [writing.eq(axi.awvalid), address.eq(first)]
        with m.Elif(axi.wvalid):
            m.d.sync += address.eq(address + 1)
        with m.If(writing):
            m.d.comb += [write.addr.eq(address), write.data.eq(axi.wdata)]
            m.d.comb += write.en.eq(Mux(axi.wvalid, axi.wstrb, 0))
