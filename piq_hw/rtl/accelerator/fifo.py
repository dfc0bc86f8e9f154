"""A queue in block RAM, which several lanes fill at their own pace."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.rtl.parts import axi_stream, block_ram


class Fifo(wiring.Component):
    """An entry leaves two cycles after every lane has put its part. The writer must leave room.

    With a `granule`, entries leave only once that many are there, and then without a gap.
    """

    def __init__(self, bits: int, depth: int, *, lanes: int = 1, granule: int = 1) -> None:
        self._depth, self._granule_bits = depth, granule.bit_length() - 1
        super().__init__(
            {
                "put": In(lanes),
                "data": In(bits).array(lanes),
                "out": Out(axi_stream(bits * lanes)),
                "fetched": Out(1),
                "empty": Out(1),
                "under_half": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        head = Signal(range(2 * self._depth))
        tails, entry = [], []
        for lane, data in enumerate(self.data):
            tail = Signal.like(head, name=f"tail_{lane}")
            write, read = block_ram(m, f"lane_{lane}", len(data), self._depth)
            m.d.comb += [write.addr.eq(tail), write.data.eq(data), write.en.eq(self.put[lane])]
            m.d.comb += [read.addr.eq(head), read.en.eq(self.fetched)]
            with m.If(self.put[lane]):
                m.d.sync += tail.eq(tail + 1)
            tails.append(tail)
            entry.append(read.data)

        waiting = Cat(t[self._granule_bits :] != head[self._granule_bits :] for t in tails).all()
        free = self.out.tready | ~self.out.tvalid
        m.d.comb += [
            self.fetched.eq(free & waiting),
            self.out.tdata.eq(Cat(entry)),
            self.empty.eq(~waiting & ~self.out.tvalid),
        ]
        with m.If(free):
            m.d.sync += self.out.tvalid.eq(waiting)
        with m.If(self.fetched):
            m.d.sync += head.eq(head + 1)
        m.d.sync += self.under_half.eq(~(tails[0] - head)[len(head) - 2])
        return m
