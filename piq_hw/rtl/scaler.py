"""Block dots times float16 scales, summed exactly along each row."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Const, Elaboratable, EnableInserter, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware.design import SCALE_BITS, SUM_BITS, Design
from piq_hw.rtl.parts import (
    add,
    add_or_subtract,
    block_ram,
    delayed,
    equals,
    extended,
    pick,
    register,
)
from piq_hw.rtl.registered_ram import registered_ram
from piq_hw.rtl.shapes import Shapes

_FLOAT16 = data.StructLayout({"fraction": 10, "exponent": 5, "negative": 1})
_BOOTH_ROWS = 6
_PRODUCT_DELAY = 3 + _BOOTH_ROWS + 1
"""Taking the inputs, the offset, the multiplier's start and rows, and the shift."""


class Scalers(wiring.Component):
    """`design.scalers` rows a cycle. A row's sum leaves 11 cycles after its last block came.

    A row's blocks must come at least four cycles apart. `offset` is what to take from the dots
    of block `place.block`, in the same cycle. Nothing moves without `advance`.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        shapes = Shapes(design)
        super().__init__(
            {
                "advance": In(1),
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

    def elaborate(self, platform: Any) -> Elaboratable:
        m = Module()
        design, shapes = self._design, Shapes(self._design)
        offset = register(m, "held_offset", self.offset, clear=~self.use_offset)

        # Each row's sum is read, held and added to before it is stored. A read may take a second
        # cycle if a row's blocks are always more than four apart.
        roomy = design.slices > design.scalers
        read_cycles = 1 + roomy
        valid = delayed(m, "reading", self.valid, _PRODUCT_DELAY - 1 - read_cycles)
        place = delayed(m, "place", self.place, _PRODUCT_DELAY - 1 - read_cycles)
        row = Signal(range(design.max_panel_sets * design.slices // design.scalers))
        with m.If(valid):
            m.d.sync += row.eq(Mux(place.ends_panel, 0, row + 1))
        bits = shapes.row_sum.width
        size = ("row_sums", bits * design.scalers, 1 << len(row))
        write, read = registered_ram(m, platform, *size) if roomy else block_ram(m, *size)
        first = delayed(m, "first", place.first_block, read_cycles)
        earlier = register(m, "earlier", read.data, clear=first)

        totals = []
        for number in range(design.scalers):
            name = f"scaler_{number}"
            dot = register(m, f"{name}_dot", self.dot[number])
            if design.digits.only_odd:
                dot = add_or_subtract(dot, offset, Const(1, 1), shapes.offset_dot)
            scale = _FLOAT16(register(m, f"{name}_scale", self.scale[number]))
            term = _scaled(m, name, register(m, f"{name}_even_dot", dot, shapes.offset_dot), scale)
            before = earlier.word_select(number, bits).as_signed()
            totals.append(register(m, f"{name}_sum", add(before, term, shapes.row_sum)))
            m.d.comb += self.sums.word_select(number, SUM_BITS).eq(totals[-1])

        later = read_cycles + 2
        m.d.comb += [
            read.addr.eq(row),
            read.en.eq(self.advance),
            write.addr.eq(delayed(m, "stored_row", row, later)),
            write.data.eq(Cat(totals)),
            write.en.eq(delayed(m, "storing", valid, later)),
            self.sums_valid.eq(delayed(m, "finished", valid & equals(place.block, 0), later)),
            self.last.eq(delayed(m, "ending", place.ends_panel & place.ends_job, later)),
        ]
        return EnableInserter(self.advance)(m)


def _scaled(m: Module, name: str, dot: Value, scale: Any) -> Value:
    """`dot` x `scale` x 2^24. The scale comes a cycle before the dot.

    The exponent's lowest bit shifts the mantissa, two shift the product, and two choose which of
    four registers takes it. The others hold zero, so the adder that follows needs no select pin.
    """
    normal = ~equals(scale.exponent, 0)
    mantissa = delayed(m, f"{name}_mantissa", Cat(scale.fraction, normal), 1)
    negative = delayed(m, f"{name}_negative", scale.negative, 1)
    # A subnormal weighs as exponent 1 does, and exponent 1 counts in ones.
    odd = delayed(m, f"{name}_odd", scale.exponent[0] | ~normal, 1)
    product = _booth_product(m, name, dot, Mux(odd, mantissa.shift_left(1), mantissa), negative)

    shift = delayed(m, f"{name}_shift", scale.exponent[1:], 2 + _BOOTH_ROWS)
    near = pick([product.shift_left(2 * n) for n in range(4)], shift[:2])
    copies = [
        register(m, f"{name}_far_{n}", near, clear=~equals(shift[2:], n)).shift_left(8 * n)
        for n in range(4)
    ]
    return reduce(or_, (extended(copy, len(copies[-1])) for copy in copies))[1:].as_signed()


def _booth_product(m: Module, name: str, dot: Value, factor: Value, negative: Value) -> Value:
    """`dot` x `factor`, negated or not. Each radix-4 digit takes a cycle, and one LUT a bit.

    The factor's lowest bit b needs no adder: its product starts the sum. The digits spell the
    rest, k, or else -(k + b), since -(2k + b) is b - 2(k + b).
    """
    bits = len(dot) + len(factor)
    start = register(m, f"{name}_start", dot, clear=~factor[0])
    low: Value = start[0]
    high: Value = start.shift_right(1)
    padded = Cat(factor[0] & negative, factor[1:], Const(0, 1))
    padded = padded ^ negative.replicate(len(padded))
    shape = signed(len(dot) + 2)
    for row in range(_BOOTH_ROWS):
        dot = register(m, f"{name}_dot_{row}", dot)
        below, own, above = delayed(m, f"{name}_digit_{row}", padded[2 * row :][:3], row + 1)
        term = Mux(below ^ own, dot, Mux(own ^ above, dot.shift_left(1), 0))
        total = register(m, f"{name}_row_{row}", add_or_subtract(high, term, above, shape))
        low = Cat(delayed(m, f"{name}_low_{row}", low, 1), total[:2])
        high = total.shift_right(2)
    return Cat(low, high)[:bits].as_signed()
