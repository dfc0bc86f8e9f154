"""Block dots times float16 scales, in DSP blocks where the part has them."""

from itertools import pairwise
from typing import Any

from amaranth import Cat, EnableInserter, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from piq_hw.formats.catalogue import BLOCK
from piq_hw.hardware.design import SCALE_BITS, SUM_BITS, Design
from piq_hw.rtl.parts import axi_stream, counting, delayed, equals, pick, register
from piq_hw.rtl.rows.shapes import activation_sum, dot
from piq_hw.rtl.rows.sums import plus
from piq_hw.rtl.shapes import Shapes

_FLOAT16 = data.StructLayout({"fraction": 10, "exponent": 5, "negative": 1})
_FLAGS = data.StructLayout({"valid": 1, "first_block": 1, "last_block": 1, "ends_job": 1})
_TERM_DELAY = 5


class RowScalers(wiring.Component):
    """Holds one set's scales and block dots, and gives them to the scalers in turns.

    The scales come first, while there is `room`, and the dots later. What describes their block
    stays until there is room again. A weight counts as twice its level, plus one if `odd`.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        super().__init__(
            {
                "room": Out(1, init=1),
                "scales_valid": In(1),
                "scales": In(SCALE_BITS * design.slices),
                "dots_valid": In(1),
                "dots": In(dot(BLOCK)).array(design.slices),
                "first_block": In(1),
                "last_block": In(1),
                "ends_job": In(1),
                "odd": In(1),
                "block_sum": In(activation_sum(BLOCK)),
                "sums": Out(axi_stream(SUM_BITS * design.scalers, last=True)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self._design
        advance = self.sums.tready | ~self.sums.tvalid
        turn, held = Signal(counting(design.scaler_turns)), Signal()
        last_turn = equals(turn, design.scaler_turns - 1)
        moving = held & advance
        with m.If(moving):
            m.d.sync += [turn.eq(turn + 1), held.eq(~last_turn), self.room.eq(last_turn)]
        with m.If(self.scales_valid):
            m.d.sync += self.room.eq(0)
        with m.If(self.dots_valid):
            m.d.sync += [held.eq(1), turn.eq(0)]

        def in_turns(name: str, value: Value, load: Value) -> Value:
            line = Signal(len(value), name=name, reset_less=True)
            step = len(value) // design.scaler_turns
            with m.If(load):
                m.d.sync += line.eq(value)
            with m.Elif(moving):
                m.d.sync += line.eq(Cat(line[step:], line[-step:]))
            return line

        scales = in_turns("held_scales", self.scales, self.scales_valid)
        dots = in_turns("held_dots", Cat(self.dots), self.dots_valid)

        stages = Module()
        m.submodules.stages = EnableInserter(advance)(stages)
        flags = _FLAGS(Cat(held, self.first_block, self.last_block, self.ends_job & last_turn))
        flags = delayed(stages, "flags", flags, _TERM_DELAY)
        stages.d.sync += [
            self.sums.tvalid.eq(flags.valid & flags.last_block),
            self.sums.tlast.eq(flags.ends_job),
        ]
        odd_part = Mux(self.odd, self.block_sum, 0)
        for number in range(design.scalers):
            name = f"scaler_{number}"
            own = dots.word_select(number, dot(BLOCK).width).as_signed()
            whole = register(
                stages, f"{name}_dot", plus(own.shift_left(1), odd_part), dot(2 * BLOCK)
            )
            term = _scaled(stages, name, whole, _FLOAT16(scales.word_select(number, SCALE_BITS)))
            total = self._accumulate(stages, name, term, flags)
            m.d.comb += self.sums.tdata.word_select(number, SUM_BITS).eq(total)
        return m

    def _accumulate(self, m: Module, name: str, term: Value, flags: Any) -> Value:
        """The sums of this scaler's rows go round a ring, a step for each term."""
        ring = [
            Signal(Shapes(self._design).row_sum, name=f"{name}_sum_{n}", reset_less=True)
            for n in range(self._design.scaler_turns)
        ]
        with m.If(flags.valid):
            m.d.sync += ring[0].eq(Mux(flags.first_block, term, plus(ring[-1], term)))
            m.d.sync += [after.eq(before) for before, after in pairwise(ring)]
        return ring[0]


def _scaled(m: Module, name: str, dot: Value, scale: Any) -> Value:
    """`dot` x `scale` x 2^24, `_TERM_DELAY` cycles after the scale. The dot comes a cycle later."""
    normal = ~equals(scale.exponent, 0)
    magnitude = Cat(scale.fraction, normal)
    mantissa = register(m, f"{name}_mantissa", Mux(scale.negative, -magnitude, magnitude))
    # A subnormal weighs as exponent 1 does, and exponent 1 counts in ones.
    shift = register(m, f"{name}_shift", Cat(scale.exponent[0] | ~normal, scale.exponent[1:]))

    # A 16-bit multiplier has room for the first two steps of the shift.
    factor = register(
        m, f"{name}_factor", pick([mantissa.shift_left(n) for n in range(4)], shift[:2])
    )
    product = register(m, f"{name}_product", register(m, f"{name}_operand", dot) * factor)
    middle_shift = delayed(m, f"{name}_middle_shift", shift[2:4], 2)
    middle = register(
        m, f"{name}_middle", pick([product.shift_left(4 * n) for n in range(4)], middle_shift)
    )
    far = delayed(m, f"{name}_far", shift[4], 3)
    return register(m, f"{name}_term", Mux(far, middle.shift_left(16), middle).shift_right(1))
