"""Block dots times float16 scales, summed exactly along each row."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware.design import SCALE_BITS, SUM_BITS, Design
from piq_hw.rtl.parts import add_or_subtract, block_ram, delayed, equals, extended, pick, register
from piq_hw.rtl.shapes import Shapes

_FLOAT16 = data.StructLayout({"fraction": 10, "exponent": 5, "negative": 1})
_BOOTH_ROWS = 6
_PRODUCT_DELAY = 2 + _BOOTH_ROWS + 2
"""Taking the inputs, the offset, the multiplier's rows and two steps of shifting."""


class Scalers(wiring.Component):
    """`design.scalers` rows a cycle. A row's sum leaves 11 cycles after its last block came.

    A row's blocks must come at least four cycles apart. `offset` is what to take from the dots
    of block `place.block`, in the same cycle.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        shapes = Shapes(design)
        super().__init__(
            {
                "valid": In(1),
                "dot": In(shapes.block_dot).array(design.scalers),
                "scale": In(SCALE_BITS).array(design.scalers),
                "place": In(shapes.place),
                "use_offset": In(1),
                "offset": In(shapes.block_sum),
                "sums_valid": Out(1),
                "sums": Out(SUM_BITS * design.scalers),
                "last": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design, shapes = self._design, Shapes(self._design)
        offset = register(m, "held_offset", self.offset, clear=~self.use_offset)

        # Each row's sum is read, held and added to in the three cycles before it is stored.
        valid = delayed(m, "reading", self.valid, _PRODUCT_DELAY - 2)
        place = delayed(m, "place", self.place, _PRODUCT_DELAY - 2)
        row = Signal(range(design.max_panel_sets * design.slices // design.scalers))
        with m.If(valid):
            m.d.sync += row.eq(Mux(place.ends_panel, 0, row + 1))
        bits = shapes.row_sum.width
        write, read = block_ram(m, "row_sums", bits * design.scalers, 1 << len(row))
        earlier = register(m, "earlier", read.data, clear=delayed(m, "first", place.first_block, 1))

        totals = []
        for number in range(design.scalers):
            name = f"scaler_{number}"
            dot = register(m, f"{name}_dot", self.dot[number])
            if design.digits.only_odd:
                dot = add_or_subtract(dot, offset, Const(1, 1), shapes.offset_dot)
            scale = _FLOAT16(register(m, f"{name}_scale", self.scale[number]))
            term = _scaled(m, name, register(m, f"{name}_even_dot", dot, shapes.offset_dot), scale)
            negative = delayed(m, f"{name}_negative", scale.negative, _PRODUCT_DELAY - 1)
            before = earlier.word_select(number, bits).as_signed()
            totals.append(
                register(m, f"{name}_sum", add_or_subtract(before, term, negative, shapes.row_sum))
            )
            m.d.comb += self.sums.word_select(number, SUM_BITS).eq(totals[-1])

        m.d.comb += [
            read.addr.eq(row),
            write.addr.eq(delayed(m, "stored_row", row, 3)),
            write.data.eq(Cat(totals)),
            write.en.eq(delayed(m, "storing", valid, 3)),
            self.sums_valid.eq(delayed(m, "finished", valid & equals(place.block, 0), 3)),
            self.last.eq(delayed(m, "ending", place.ends_panel & place.ends_job, 3)),
        ]
        return m


def _scaled(m: Module, name: str, dot: Value, scale: Any) -> Value:
    """`dot` x |`scale`| x 2^24. The scale comes a cycle before the dot."""
    normal = ~equals(scale.exponent, 0)
    product = _booth_product(m, name, dot, Cat(scale.fraction, normal))
    # A subnormal weighs as exponent 1 does, and exponent 1 counts in ones.
    shift = delayed(
        m, f"{name}_shift", Cat(scale.exponent[0] | ~normal, scale.exponent[1:]), 1 + _BOOTH_ROWS
    )
    fine = register(m, f"{name}_fine", pick([product.shift_left(n) for n in range(4)], shift[:2]))
    middle_shift = delayed(m, f"{name}_middle_shift", shift[2:4], 1)
    middle = register(
        m, f"{name}_middle", pick([fine.shift_left(4 * n) for n in range(4)], middle_shift)
    )
    far = delayed(m, f"{name}_far", shift[4], 2)
    return Mux(far, middle.shift_left(16), middle).shift_right(1)


def _booth_product(m: Module, name: str, dot: Value, mantissa: Value) -> Value:
    """One row for each radix-4 digit, a cycle each. A row is one LUT a bit."""
    padded = Cat(Const(0, 1), mantissa, Const(0, 1))
    shape = signed(len(dot) + 2)
    high: Value = Const(0, signed(1))
    low: Value = Cat()
    for row in range(_BOOTH_ROWS):
        below, own, above = padded[2 * row : 2 * row + 3]
        digit = Cat(below ^ own, (below == own) & (own != above), above)
        once, twice, negative = delayed(m, f"{name}_digit_{row}", digit, row + 1)
        term = Mux(once, dot, 0) | Mux(twice, dot.shift_left(1), 0)
        if row:
            total = add_or_subtract(high, term, negative, shape)
        else:
            flipped = extended(term, shape.width) ^ negative.replicate(shape.width)
            total = (Cat(negative, flipped) + 1)[1:]
        total = register(m, f"{name}_row_{row}", total, shape)
        low = Cat(delayed(m, f"{name}_low_{row}", low, 1), total[:2])
        high = total.shift_right(2)
        if row + 1 < _BOOTH_ROWS:
            dot = register(m, f"{name}_dot_{row}", dot)
    return Cat(low, high)[: len(dot) + len(mantissa)].as_signed()
