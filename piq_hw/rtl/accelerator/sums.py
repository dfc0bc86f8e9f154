"""From the engine's sums to bursts of float32 on the vector port."""

from typing import Any

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware.accelerator import NORMALIZING_SHIFTS, VECTOR_BURST_BEATS, Accelerator
from piq_hw.hardware.design import SUM_BITS
from piq_hw.rtl.accelerator.axi import full_width_bursts
from piq_hw.rtl.accelerator.fifo import Fifo
from piq_hw.rtl.accelerator.floats import ToFloat
from piq_hw.rtl.parts import axi_stream, delayed, equals

_DEPTH = 4 * VECTOR_BURST_BEATS
"""Beyond the half at which the engine stops, it holds the rounding pipeline and the padding."""


class SumWriter(wiring.Component):
    """A burst starts when all its data is here, so it never holds the bus up.

    The last one is filled with zeros. After `stop`, only bursts that are whole still leave.
    """

    def __init__(self, accelerator: Accelerator) -> None:
        self._accelerator = accelerator
        self.burst_bits = accelerator.vector_burst_bytes.bit_length() - 1
        super().__init__(
            {
                "address": In(32),
                "set_address": In(1),
                "halve": In(1),
                "stop": In(1),
                "sums": In(axi_stream(SUM_BITS * accelerator.engine.scalers, last=True)),
                "ended": Out(1),
                "settled": Out(1),
                "burst": Out(32 - self.burst_bits),
                "burst_valid": Out(1),
                "burst_ready": In(1),
                "data": Out(axi_stream(8 * accelerator.vector_bytes, last=True)),
                "answered": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        own, sums = self._accelerator, self.sums
        floats = []
        for number in range(own.engine.scalers):
            m.submodules[f"to_float_{number}"] = unit = ToFloat()
            m.d.comb += unit.sum.eq(sums.tdata.word_select(number, SUM_BITS))
            m.d.comb += unit.halve.eq(self.halve)
            floats.append(unit.float)
        taken, depth = sums.tvalid & sums.tready, len(NORMALIZING_SHIFTS) + 1
        rounded = delayed(m, "rounded", taken, depth)
        last = delayed(m, "last", taken & sums.tlast, depth)

        m.submodules.fifo = fifo = Fifo(32 * len(floats), _DEPTH, granule=VECTOR_BURST_BEATS)
        put_beats, sent_beats = (Signal(range(VECTOR_BURST_BEATS), name=n) for n in ("put", "sent"))
        padding = Signal()
        fills = fifo.put & put_beats.all()
        m.d.comb += fifo.put.eq((rounded | padding) & ~self.stop & ~self.ended)
        with m.If(rounded):
            m.d.comb += fifo.data[0].eq(Cat(floats))
        with m.If(fifo.put):
            m.d.sync += [put_beats.eq(put_beats + 1), padding.eq((last | padding) & ~fills)]
        with m.If(fills & (last | padding)):
            m.d.sync += self.ended.eq(1)

        # Bursts that are whole and have no address yet; and no response yet.
        most = 4 * own.vector_window // VECTOR_BURST_BEATS
        unannounced, unanswered = (
            Signal(range(most), name=name) for name in ("unannounced", "unanswered")
        )
        announced = self.burst_valid & self.burst_ready
        for count, leaves in ((unannounced, announced), (unanswered, self.answered)):
            with m.If(fills != leaves):
                m.d.sync += count.eq(count + Cat(Const(1, 1), leaves.replicate(len(count) - 1)))
        m.d.sync += sums.tready.eq(fifo.under_half & ~unanswered[-1])
        with m.If(announced):
            m.d.sync += self.burst.eq(self.burst + 1)
        with m.If(self.set_address):
            m.d.sync += self.burst.eq(self.address[self.burst_bits :])
        with m.If(self.data.tvalid & self.data.tready):
            m.d.sync += sent_beats.eq(sent_beats + 1)

        m.d.comb += [
            self.burst_valid.eq(unannounced.any()),
            self.data.tdata.eq(fifo.out.tdata),
            self.data.tvalid.eq(fifo.out.tvalid),
            self.data.tlast.eq(sent_beats.all()),
            fifo.out.tready.eq(self.data.tready),
            self.settled.eq(equals(unanswered, 0)),
        ]
        return m

    def drive(self, bus: Any, high: Any) -> list[Any]:
        """Assignments for the write channels."""
        return [
            bus.awaddr.eq(Cat(Const(0, self.burst_bits), self.burst, high)),
            bus.awlen.eq(VECTOR_BURST_BEATS - 1),
            bus.awvalid.eq(self.burst_valid),
            self.burst_ready.eq(bus.awready),
            full_width_bursts(bus, "aw"),
            bus.wdata.eq(self.data.tdata),
            bus.wstrb.eq(-1),
            bus.wlast.eq(self.data.tlast),
            bus.wvalid.eq(self.data.tvalid),
            self.data.tready.eq(bus.wready),
            bus.bready.eq(1),
            self.answered.eq(bus.bvalid),
        ]
