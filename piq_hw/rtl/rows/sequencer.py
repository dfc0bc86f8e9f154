"""The loops of a job: the codebook, then sets of rows, tiles and planes."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware.design import CODEBOOK_LEVELS, Design
from piq_hw.hardware.job import JOB_FIELDS
from piq_hw.rtl.parts import equals
from piq_hw.rtl.rows.shapes import SLOT, WITHIN_BITS, block_number, tile_number
from piq_hw.rtl.shapes import JOB


class RowSequencer(wiring.Component):
    """Says what the word now taken is: a `level` of the codebook, a `slot` of codes or `scales`.

    Codes wait until their `tile` is `loaded`, and scales until the scalers have `room`.
    `block` and the flags after it describe the last scales taken. Tiles count down to 0.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        super().__init__(
            {
                "start": In(1),
                "job": In(JOB),
                "busy": In(1),
                "loaded": In(1),
                "room": In(1),
                "word_valid": In(1),
                "word_ready": Out(1),
                "level": Out(1),
                "level_code": Out(range(CODEBOOK_LEVELS)),
                "slot": Out(SLOT),
                "tile": Out(tile_number(design)),
                "scales": Out(1),
                "block": Out(block_number(design)),
                "first_block": Out(1),
                "ends_job": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        last_tile = Signal.like(self.tile, name="last_tile")
        last_plane, plane = (
            Signal(range(self._design.digits.max_planes), name=n) for n in ("last_plane", "plane")
        )
        sets_left = Signal(JOB_FIELDS["last_bundle"])
        words_left, levels_due, scales_due, new_rows = (
            Signal(name=n) for n in ("words_left", "levels_due", "scales_due", "new_rows")
        )
        codes_due = words_left & self.loaded & ~levels_due & ~scales_due
        ends_rows = equals(self.tile, 0)
        m.d.comb += [
            self.word_ready.eq(levels_due | codes_due | scales_due & self.room),
            self.level.eq(self.word_valid & levels_due),
            self.slot.valid.eq(self.word_valid & codes_due),
            self.slot.first_plane.eq(equals(plane, 0)),
            self.slot.last_plane.eq(plane == last_plane),
            self.scales.eq(self.word_valid & scales_due & self.room),
        ]

        if self._design.has_codebook:
            with m.If(self.level):
                m.d.sync += [
                    self.level_code.eq(self.level_code + 1),
                    levels_due.eq(~self.level_code.all()),
                ]
            with m.If(self.start):
                m.d.sync += levels_due.eq(self.job.codebook)

        with m.If(self.slot.valid):
            m.d.sync += plane.eq(Mux(self.slot.last_plane, 0, plane + 1))
        ends_tile = self.slot.valid & self.slot.last_plane
        ends_block = equals(self.tile[:WITHIN_BITS], 0)
        with m.If(ends_tile & ends_block):
            m.d.sync += scales_due.eq(1)
        with m.If(ends_tile & ~ends_block | self.scales):
            m.d.sync += self.tile.eq(Mux(ends_rows, last_tile, self.tile - 1))

        with m.If(self.scales):
            ends_job = ends_rows & equals(sets_left, 0)
            m.d.sync += [
                scales_due.eq(0),
                words_left.eq(~ends_job),
                new_rows.eq(ends_rows),
                self.block.eq(self.tile[WITHIN_BITS:]),
                self.first_block.eq(new_rows),
                self.ends_job.eq(ends_job),
            ]
            with m.If(ends_rows):
                m.d.sync += sets_left.eq(sets_left - 1)

        with m.If(~self.busy):
            m.d.sync += [
                last_tile.eq(self.job.last_tile),
                self.tile.eq(self.job.last_tile),
                last_plane.eq(self.job.planes - 1),
                sets_left.eq(self.job.last_bundle),
                words_left.eq(self.start),
                new_rows.eq(1),
            ]
        return m
