"""From table entries to the integer dot product of each block."""

from typing import Any

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware.design import Design
from piq_hw.rtl import xc7
from piq_hw.rtl.parts import (
    add,
    add_or_subtract,
    add_registers,
    counting,
    delayed,
    drive,
    equals,
    lut_ram,
    pick,
    register,
)
from piq_hw.rtl.shapes import Shapes
from piq_hw.rtl.tree import signed_sum


class Slice(wiring.Component):
    """One row's dot product with one tile, from its planes, the highest first.

    `plane` and `last_plane` come `design.tree_levels` cycles after the entries and signs that
    they describe, and `dot` includes that plane a cycle later.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        shapes = Shapes(design)
        super().__init__(
            {
                "entries": In(shapes.entry).array(design.tables),
                "signs": In(design.tables),
                "plane": In(1),
                "last_plane": In(1),
                "dot": Out(shapes.tile_dot),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self._design
        plane_dot = signed_sum(m, platform, design, self.entries, self.signs)
        negative = delayed(m, "negative", self.signs[0], design.tree_levels)

        shape = self.dot.shape()
        earlier = Signal(shape)
        twice = earlier.shift_left(1)
        if design.digits.radix == 2:
            total = add_or_subtract(twice, plane_dot, negative, shape)
        elif platform == "xc7":
            terms = [twice, plane_dot, earlier]
            total = xc7.add_three(m, "planes", terms, negative, Const(0, 1), shape)
        else:
            thrice = add_registers(earlier, twice, shape)
            total = add_or_subtract(thrice, plane_dot, negative, shape)
        m.d.comb += self.dot.eq(register(m, "tile_dot", total))
        with m.If(self.plane):
            m.d.sync += earlier.eq(total)
        with m.If(self.last_plane):
            m.d.sync += earlier.eq(0)
        return m


class BlockDots(wiring.Component):
    """Adds the tiles of a block, for each row of a panel.

    `slot` describes `entries` and `signs` in the same cycle. A set's finished dots leave in
    `design.fold` consecutive cycles, from `design.tree_levels` + 2 cycles after its last plane.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        shapes = Shapes(design)
        super().__init__(
            {
                "entries": In(shapes.entry).array(design.slices, design.tables),
                "signs": In(design.tables).array(design.slices),
                "slot": In(shapes.slot),
                "valid": Out(1),
                "dots": Out(design.accumulators * shapes.block_dot.width),
                "place": Out(shapes.place),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design, shapes = self._design, Shapes(self._design)
        coming = delayed(m, "coming", self.slot, design.tree_levels - 1)
        slot = delayed(m, "slot", coming, 1)
        ends_set = slot.valid & slot.last_plane

        tile_dots = []
        for number in range(design.slices):
            m.submodules[f"slice_{number}"] = unit = Slice(design)
            m.d.comb += [
                drive(unit.entries, self.entries[number]),
                unit.signs.eq(self.signs[number]),
                unit.plane.eq(slot.valid),
                unit.last_plane.eq(ends_set),
            ]
            tile_dots.append(
                delayed(m, f"waiting_{number}", unit.dot, number // design.accumulators)
            )

        # The set's slices take turns; each turn has three cycles: read, add, store.
        reading = Signal(shapes.slot)
        turn = Signal(counting(design.fold))
        m.d.sync += [reading.eq(coming), reading.valid.eq(coming.valid & coming.last_plane)]
        if design.fold > 1:
            m.d.sync += turn.eq(0)
            with m.If(reading.valid & ~equals(turn, design.fold - 1)):
                m.d.sync += [reading.eq(reading), turn.eq(turn + 1)]
        adding, adding_turn = delayed(m, "adding", reading, 1), delayed(m, "adding_turn", turn, 1)
        storing, storing_turn = (
            delayed(m, "storing", adding, 1),
            delayed(m, "storing_turn", adding_turn, 1),
        )

        turn_bits = (design.fold - 1).bit_length()
        ram = lut_ram(m, "partial_dots", len(self.dots), design.max_panel_sets << turn_bits)
        write, read = ram.write_port(), ram.read_port(domain="comb")
        partial = register(m, "partial", read.data, clear=reading.first_tile)
        totals = []
        for number in range(design.accumulators):
            term = pick(tile_dots[number :: design.accumulators], adding_turn)
            before = partial.word_select(number, shapes.block_dot.width).as_signed()
            total = (add if design.fold > 1 else add_registers)(before, term, shapes.block_dot)
            totals.append(register(m, f"total_{number}", total))
        m.d.comb += [
            read.addr.eq(Cat(turn[:turn_bits], reading.row_set)),
            write.addr.eq(Cat(storing_turn[:turn_bits], storing.row_set)),
            write.data.eq(self.dots),
            write.en.eq(storing.valid),
            self.dots.eq(Cat(totals)),
            self.valid.eq(storing.valid & storing.last_tile),
            self.place.eq(storing.place),
            self.place.ends_panel.eq(
                storing.place.ends_panel & equals(storing_turn, design.fold - 1)
            ),
        ]
        return m
