"""The loops of a job: panels, tiles, sets of rows and planes."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware.design import BUNDLE_SETS, Design
from piq_hw.hardware.job import JOB_FIELDS
from piq_hw.rtl.parts import delayed, equals, tabulated
from piq_hw.rtl.shapes import JOB, Shapes


class Sequencer(wiring.Component):
    """Says what each word of the weight stream is, and when tables are built and swapped.

    A pass streams one panel past one tile. The next tile's build starts with it, and the next
    pass starts when both have ended. Every counter counts down.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        shapes = Shapes(design)
        super().__init__(
            {
                "start": In(1),
                "job": In(JOB),
                "busy": In(1),
                "build_tile": Out(shapes.tile),
                "tile_loaded": In(1),
                "build": Out(1),
                "filled": In(1),
                "swap": Out(1),
                "room": In(1),
                "word_valid": In(1),
                "word_ready": Out(1),
                "scales": Out(1),
                "slot": Out(shapes.slot),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design, shapes = self._design, Shapes(self._design)
        last_tile, built_tile, tile = (
            Signal(shapes.tile, name=n) for n in ("last_tile", "built_tile", "tile")
        )
        last_plane, plane = (
            Signal(range(design.digits.max_planes), name=n) for n in ("last_plane", "plane")
        )
        bundles_left = Signal(JOB_FIELDS["last_bundle"])
        panel_mask = Signal(range(design.panel_bundles(design.fold)))
        row_set = Signal(shapes.row_set)
        passing, spare_ready, build_due, words_left = (
            Signal(name=n) for n in ("passing", "spare_ready", "build_due", "words_left")
        )
        first_block, first_tile, scales_due, last_panel = (
            Signal(name=n) for n in ("first_block", "first_tile", "scales_due", "last_panel")
        )

        within, block = shapes.split_tile(tile)
        ends_block = equals(within, 0)
        codes = self.word_valid & passing & ~scales_due
        # A build is asked for a cycle late, which keeps it off the long path from `word_valid`.
        build_wanted = delayed(m, "swapped", self.swap, 1) | build_due
        was_loaded = delayed(m, "was_loaded", self.tile_loaded, 1)
        ends_set = codes & equals(plane, 0)
        ends_pass = ends_set & equals(row_set, 0)
        m.d.comb += [
            self.word_ready.eq(passing & (self.room | ~scales_due)),
            self.scales.eq(self.word_valid & passing & scales_due & self.room),
            self.swap.eq(spare_ready & words_left & (ends_pass | ~passing)),
            self.build.eq(build_wanted & was_loaded),
            self.slot.valid.eq(codes),
            self.slot.last_plane.eq(equals(plane, 0)),
            self.slot.first_tile.eq(first_tile),
            self.slot.last_tile.eq(ends_block),
            self.slot.row_set.eq(row_set),
            self.slot.place.block.eq(block),
            self.slot.place.first_block.eq(first_block),
            self.slot.place.ends_panel.eq(equals(row_set, 0)),
            self.slot.place.ends_job.eq(last_panel),
        ]

        m.d.sync += build_due.eq(delayed(m, "started", self.start, 1) | build_wanted & ~was_loaded)
        with m.If(self.filled):
            m.d.sync += [
                spare_ready.eq(1),
                built_tile.eq(self.build_tile),
                self.build_tile.eq(Mux(equals(self.build_tile, 0), last_tile, self.build_tile - 1)),
            ]

        with m.If(self.scales):
            m.d.sync += scales_due.eq(0)
        with m.If(codes):
            m.d.sync += plane.eq(plane - 1)
        with m.If(ends_set | ~passing):
            m.d.sync += plane.eq(last_plane)
        with m.If(ends_set):
            in_word = row_set[: design.sets_per_scale_word.bit_length() - 1]
            m.d.sync += [row_set.eq(row_set - 1), scales_due.eq(ends_block & equals(in_word, 0))]
        with m.If(ends_pass):
            m.d.sync += passing.eq(0)

        with m.If(self.swap):
            later_bundles = Cat(
                bundles_left[: len(panel_mask)] & ~panel_mask, bundles_left[len(panel_mask) :]
            )
            m.d.sync += [
                passing.eq(1),
                spare_ready.eq(0),
                tile.eq(built_tile),
                row_set.eq(Cat(Const(BUNDLE_SETS - 1), bundles_left & panel_mask)),
                scales_due.eq(equals(shapes.split_tile(built_tile)[0], 0)),
                first_tile.eq(ends_block),
                first_block.eq(equals(tile, 0) | (first_block & ~ends_block)),
                last_panel.eq(equals(later_bundles, 0)),
            ]
            with m.If(equals(built_tile, 0)):
                m.d.sync += [
                    bundles_left.eq(later_bundles - 1),
                    words_left.eq(~equals(later_bundles, 0)),
                ]

        with m.If(~self.busy):
            planes = range(design.plane_range.stop)
            masks = [design.panel_bundles(max(n, design.fold)) - 1 for n in planes]
            m.d.sync += [
                last_tile.eq(self.job.last_tile),
                self.build_tile.eq(self.job.last_tile),
                last_plane.eq(self.job.planes - 1),
                bundles_left.eq(self.job.last_bundle),
                panel_mask.eq(tabulated(self.job.planes, masks)),
                spare_ready.eq(0),
                words_left.eq(1),
            ]
        return m
