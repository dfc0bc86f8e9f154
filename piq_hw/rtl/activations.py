"""The buffer that holds a job's activations, and their sum in each block."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.formats.catalogue import BLOCK
from piq_hw.hardware.design import Design
from piq_hw.rtl.parts import add, add_registers, axi_stream, delayed, equals, holding, lut_ram
from piq_hw.rtl.registered_ram import registered_ram
from piq_hw.rtl.shapes import ACTIVATION, Shapes


class ActivationBuffer(wiring.Component):
    """Takes one beat a cycle from the cycle after `start`. Tiles count down to 0.

    `beat` shows column `column` of each table of tile `tile` two cycles later, and `loaded` says
    at once whether that tile has arrived. `block_sum` shows the sum of `block` at once.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        shapes = Shapes(design)
        super().__init__(
            {
                "start": In(1),
                "last_tile": In(shapes.tile),
                "stream": In(axi_stream(8 * design.tables)),
                "tile": In(shapes.tile),
                "column": In(range(design.group)),
                "loaded": Out(1),
                "beat": Out(8 * design.tables),
                "block": In(shapes.block),
                "block_sum": Out(shapes.block_sum),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self._design
        loading = Signal()
        tile = Signal.like(self.tile, name="load_tile")
        column = Signal.like(self.column, name="load_column")
        taken = self.stream.tvalid & loading
        tile_ends = equals(column, design.group - 1)

        m.d.comb += self.stream.tready.eq(loading)
        m.d.comb += self.loaded.eq(~loading | (tile != self.tile))
        with m.If(self.start):
            m.d.sync += [loading.eq(1), tile.eq(self.last_tile)]
        with m.Elif(taken & tile_ends):
            m.d.sync += [loading.eq(~equals(tile, 0)), tile.eq(tile - 1), column.eq(0)]
        with m.Elif(taken):
            m.d.sync += column.eq(column + 1)

        write, read = registered_ram(
            m, platform, "beats", len(self.beat), 1 << len(tile) + len(column)
        )
        m.d.comb += [
            write.addr.eq(Cat(column, tile)),
            write.data.eq(self.stream.tdata),
            write.en.eq(taken),
            read.addr.eq(Cat(self.column, self.tile)),
            self.beat.eq(read.data),
        ]
        if design.digits.only_odd:
            within, block = Shapes(design).split_tile(tile)
            self._sum_blocks(m, taken, taken & tile_ends & equals(within, 0), block)
        return m

    def _sum_blocks(self, m: Module, taken: Value, block_ends: Value, block: Value) -> None:
        # Whatever is in this tree ends in a sum, so a reset must empty it.
        beat = Signal.like(self.stream.tdata, name="summed_beat")
        m.d.sync += beat.eq(self.stream.tdata)
        with m.If(~taken):
            m.d.sync += beat.eq(0)
        terms = [beat.word_select(n, 8).as_signed() for n in range(self._design.tables)]
        for level in range(self._design.tree_levels):
            shape = signed(9 + level)
            sums = [
                add_registers(terms[n], terms[n + 1], shape) for n in range(0, len(terms) - 1, 2)
            ]
            sums += terms[2 * len(sums) :]
            terms = [delayed(m, f"sum_{level}_{n}", term, 1) for n, term in enumerate(sums)]

        depth = self._design.tree_levels + 2
        complete = delayed(m, "complete", block_ends, depth)
        total = Signal(holding(BLOCK * ACTIVATION))
        m.d.sync += total.eq(add(terms[0], Mux(complete, 0, total), total.shape()))

        ram = lut_ram(m, "block_sums", total.shape(), 1 << len(block))
        write, read = ram.write_port(), ram.read_port(domain="comb")
        m.d.comb += [
            write.addr.eq(delayed(m, "summed_block", block, depth)),
            write.data.eq(total),
            write.en.eq(complete),
            read.addr.eq(self.block),
            self.block_sum.eq(read.data),
        ]
