"""An exact sum, rounded once to float32."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware.accelerator import NORMALIZING_SHIFTS
from piq_hw.hardware.design import SUM_BITS, SUM_FRACTION_BITS
from piq_hw.rtl.parts import plus, register

_BIAS = 127
_KEPT_BITS = 25
"""The significand, and the bit below it."""


class ToFloat(wiring.Component):
    """`float` is `sum` x 2^-24, or half of that, `len(NORMALIZING_SHIFTS)` + 1 cycles later.

    The sum stays in two's complement, and one increment both negates and rounds it.
    """

    def __init__(self) -> None:
        super().__init__({"sum": In(SUM_BITS), "halve": In(1), "float": Out(32)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        body, negative, sticky = self.sum[:-1], self.sum[-1], Const(0, 1)
        top = _BIAS + len(body) - 1 - SUM_FRACTION_BITS
        exponent = Mux(self.halve, Const(top - 1, 8), Const(top, 8))
        for stage, shift in enumerate(NORMALIZING_SHIFTS):
            spare = Signal(name=f"spare_{stage}")
            m.d.comb += spare.eq(Mux(negative, body[-shift:].all(), ~body[-shift:].any()))
            moved = Mux(spare, Cat(Const(0, shift), body[:-shift]), body)
            dropped = max(0, len(moved) - _KEPT_BITS - sum(NORMALIZING_SHIFTS[stage + 1 :]))
            if dropped:
                sticky |= ~spare & body[:dropped].any()
            sticky = register(m, f"sticky_{stage}", sticky)
            lowered = plus(exponent, Mux(spare, Const(-shift % 256, 8), 0), 8)
            exponent = register(m, f"exponent_{stage}", lowered)
            body = register(m, f"body_{stage}", moved[dropped:])
            negative = register(m, f"negative_{stage}", negative)

        magnitude = body ^ negative.replicate(_KEPT_BITS)
        half, odd, nonzero = magnitude[0], magnitude[1], magnitude[-1]
        # Inverting leaves a magnitude short by one of the lowest place, which `sticky` hides.
        up = Mux(negative, half | (odd & ~sticky), half & (odd | sticky))
        rounded = plus(Cat(magnitude[1:-1], exponent), up, 31)
        m.d.comb += self.float.eq(register(m, "held", Cat(rounded, negative), clear=~nonzero))
        return m
