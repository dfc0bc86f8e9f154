"""Block dots by plain adders, one plane of codes a cycle."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring

from piq_hw.hardware.design import Design
from piq_hw.rtl.parts import delayed, register
from piq_hw.rtl.rows.shapes import dot, dots_signature
from piq_hw.rtl.rows.sums import adder_tree, plus


class Adders(wiring.Component):
    """Sums the activations whose bit is set. Codes are two's complement, the sign's plane first."""

    def __init__(self, design: Design) -> None:
        self._design = design
        super().__init__(dots_signature(design))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self._design
        m.d.comb += self.read_tile.eq(self.tile)
        word = register(m, "held_word", self.word)
        summed = delayed(m, "summed", self.slot, design.tile.bit_length())
        ends_tile = delayed(m, "ends_tile", summed.valid & summed.last_plane, 1)

        for number, block_dot in enumerate(self.dots):
            plane = self._plane_sum(m, f"slice_{number}", word.word_select(number, design.tile))
            # It stays one below the tile's dot, so that inverting the sign's plane negates it.
            below = Signal(dot(design.tile), name=f"below_{number}", reset_less=True)
            doubled = Cat(Const(1, 1), below).as_signed()
            with m.If(summed.valid):
                m.d.sync += below.eq(Mux(summed.first_plane, ~plane, plus(doubled, plane)))
            with m.If(ends_tile):
                one_more = plus(Cat(Const(1, 1), block_dot).as_signed(), doubled)
                m.d.sync += block_dot.eq(one_more[1:])
            with m.If(self.clear):
                m.d.sync += block_dot.eq(0)
        return m

    def _plane_sum(self, m: Module, name: str, bits: Value) -> Value:
        pairs = []
        for n in range(0, len(bits), 2):
            left, right = (self.activations.word_select(n + k, 8).as_signed() for k in (0, 1))
            left = Mux(bits[n], left, Const(0, signed(8)))
            # A choice after an adder shares its LUTs, and one before it does not.
            pairs.append(register(m, f"{name}_pair_{n // 2}", Mux(bits[n + 1], left + right, left)))
        return adder_tree(m, name, pairs)[0]
