"""Block dots by multipliers, whose weights may come through a codebook."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from piq_hw.hardware.design import CODEBOOK_LEVELS, Design
from piq_hw.rtl.parts import counting, delayed, equals, lut_ram, pick, register
from piq_hw.rtl.rows.shapes import dots_signature
from piq_hw.rtl.rows.sums import adder_tree, plus

_PRODUCT_DELAY = 3
"""The look-up, the operands and the product."""


class Multipliers(wiring.Component):
    """Gathers a tile's codes from their planes, and multiplies them in `design.fold` turns.

    With `level`, the word's low byte becomes the level of `level_code`. With `use_codebook`, a
    code's low bits choose its level; without, a code is its own level.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        codebook = {"level": In(1), "level_code": In(range(CODEBOOK_LEVELS)), "use_codebook": In(1)}
        super().__init__(dots_signature(design) | codebook)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self._design
        turn, working = Signal(counting(design.fold)), Signal()
        with m.If(equals(turn, design.fold - 1)):
            m.d.sync += working.eq(0)
        with m.Elif(working):
            m.d.sync += turn.eq(turn + 1)
        with m.If(self.slot.valid & self.slot.last_plane):
            m.d.sync += [working.eq(1), turn.eq(0), self.read_tile.eq(self.tile)]

        lanes = range(design.slice_multipliers)
        columns = [self.activations.word_select(n, 8) for n in range(design.tile)]
        late_turn = register(m, "late_turn", turn)
        activations = [
            register(m, f"activation_{lane}", self._in_turn(columns, lane, late_turn))
            for lane in lanes
        ]
        adding = delayed(m, "adding", working, _PRODUCT_DELAY + (len(lanes) - 1).bit_length())

        for number, block_dot in enumerate(self.dots):
            codes = [self._gathered(m, number * design.tile + n) for n in range(design.tile)]
            products = []
            for lane in lanes:
                name = f"lane_{number}_{lane}"
                level = self._level(m, name, self._in_turn(codes, lane, turn))
                products.append(register(m, f"{name}_product", level * activations[lane]))
                # Else Yosys 0.69 packs this register into two iCE40 DSPs, and loses a multiplier.
                products[-1].attrs["keep"] = 1
            total, _ = adder_tree(m, f"slice_{number}", products)
            with m.If(adding):
                m.d.sync += block_dot.eq(plus(block_dot, total))
            with m.If(self.clear):
                m.d.sync += block_dot.eq(0)
        return m

    def _in_turn(self, by_column: list[Value], lane: int, turn: Value) -> Value:
        own = by_column[lane :: self._design.slice_multipliers]
        return pick(own + [Const(0, 8)] * (self._design.fold - len(own)), turn).as_signed()

    def _gathered(self, m: Module, place: int) -> Value:
        """The code whose planes pass through this bit of the words, held from the last of them."""
        bit = self.word[place]
        high = Signal(7, name=f"high_{place}", reset_less=True)
        code = Signal(8, name=f"code_{place}", reset_less=True)
        with m.If(self.slot.valid):
            m.d.sync += high.eq(Mux(self.slot.first_plane, bit.replicate(7), Cat(bit, high)))
            with m.If(self.slot.last_plane):
                m.d.sync += code.eq(Cat(bit, high))
        return code

    def _level(self, m: Module, name: str, code: Value) -> Value:
        codebook = lut_ram(m, f"{name}_codebook", 8, CODEBOOK_LEVELS)
        write, read = codebook.write_port(), codebook.read_port()
        m.d.comb += [
            write.addr.eq(self.level_code),
            write.data.eq(self.word),
            write.en.eq(self.level),
            read.addr.eq(code),
        ]
        own = register(m, f"{name}_code", code)
        return register(m, f"{name}_level", Mux(self.use_codebook, read.data.as_signed(), own))
