"""The buffer that shows a whole tile of activations at once, and their sum in each block."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.formats.catalogue import BLOCK
from piq_hw.hardware.design import Design
from piq_hw.rtl.parts import axi_stream, block_ram, delayed, equals, lut_ram
from piq_hw.rtl.rows.shapes import WITHIN_BITS, activation_sum, block_number, tile_number
from piq_hw.rtl.rows.sums import adder_tree, plus


class TileBuffer(wiring.Component):
    """Takes one beat a cycle from the cycle after `start`. Tiles count down to 0.

    `loaded` says at once whether `next_tile` has arrived, which must wait for it if not.
    `activations` shows `tile` a cycle later, and `block_sum` the sum of `block`.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        super().__init__(
            {
                "start": In(1),
                "last_tile": In(tile_number(design)),
                "stream": In(axi_stream(8 * design.tables)),
                "next_tile": In(tile_number(design)),
                "loaded": Out(1),
                "tile": In(tile_number(design)),
                "activations": Out(8 * design.tile),
                "block": In(block_number(design)),
                "block_sum": Out(activation_sum(BLOCK)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self._design
        loading = Signal()
        tile, beat = Signal.like(self.tile, name="load_tile"), Signal(range(design.group))
        taken = self.stream.tvalid & loading
        ends_tile = taken & beat.all()
        m.d.comb += self.stream.tready.eq(loading)
        m.d.comb += self.loaded.eq(~loading | (tile != self.next_tile))
        with m.If(taken):
            m.d.sync += beat.eq(beat + 1)
        with m.If(ends_tile):
            m.d.sync += [loading.eq(~equals(tile, 0)), tile.eq(tile - 1)]
        with m.If(self.start):
            m.d.sync += [loading.eq(1), tile.eq(self.last_tile)]

        bits = len(self.stream.tdata)
        for number in range(design.group):
            write, read = block_ram(m, f"beats_{number}", bits, design.max_tiles)
            m.d.comb += [
                write.addr.eq(tile),
                write.data.eq(self.stream.tdata),
                write.en.eq(taken & equals(beat, number)),
                read.addr.eq(self.tile),
                self.activations.word_select(number, bits).eq(read.data),
            ]
        self._sum_blocks(m, taken, ends_tile & equals(tile[:WITHIN_BITS], 0), tile[WITHIN_BITS:])
        return m

    def _sum_blocks(self, m: Module, taken: Value, ends_block: Value, block: Value) -> None:
        terms = [
            self.stream.tdata.word_select(n, 8).as_signed() for n in range(self._design.tables)
        ]
        beat_sum, depth = adder_tree(m, "beat_sum", terms)
        late = delayed(m, "summed", Cat(taken, ends_block), depth)
        total, begun = Signal.like(self.block_sum, name="total"), Signal()
        with m.If(late[0]):
            m.d.sync += total.eq(Mux(begun, plus(total, beat_sum), beat_sum))
            m.d.sync += begun.eq(~late[1])

        ram = lut_ram(m, "block_sums", total.shape(), 1 << len(block))
        write, read = ram.write_port(), ram.read_port()
        m.d.comb += [
            write.addr.eq(delayed(m, "summed_block", block, depth + 1)),
            write.data.eq(total),
            write.en.eq(delayed(m, "complete", late[1], 1)),
            read.addr.eq(self.block),
            self.block_sum.eq(read.data),
        ]
