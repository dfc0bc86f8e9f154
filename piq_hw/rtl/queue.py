"""The queue that pairs block dots with their scales, and evens out their bursts."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware.design import SCALE_BITS, Design
from piq_hw.rtl.parts import counting, delayed, equals, pick, register
from piq_hw.rtl.registered_ram import registered_ram
from piq_hw.rtl.shapes import Shapes

DEPTH = 256
"""Half of it holds four panels' blocks, so a full queue never leaves the scalers idle later."""


class ScaleQueue(wiring.Component):
    """Takes scales a word at a time, ahead of their dots, and gives a pair to each scaler.

    A word of scales may come while `room` is set. Dots that come in one cycle are at the output,
    `design.scalers` at a time, from three cycles later. The output moves only with `advance`.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        shapes = Shapes(design)
        super().__init__(
            {
                "room": Out(1),
                "scales_valid": In(1),
                "scale_word": In(design.tile * design.slices),
                "dots_valid": In(1),
                "dots": In(design.accumulators * shapes.block_dot.width),
                "dots_place": In(shapes.place),
                "advance": In(1),
                "valid": Out(1),
                "dot": Out(shapes.block_dot).array(design.scalers),
                "scale": Out(SCALE_BITS).array(design.scalers),
                "place": Out(shapes.place),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self._design
        scales_end, dots_end, head = (
            Signal(range(DEPTH), name=n) for n in ("scales_end", "dots_end", "head")
        )
        m.d.sync += self.room.eq(~(scales_end - head)[len(head) - 1])

        entry_bits = SCALE_BITS * design.accumulators
        put_scales, get_scales = registered_ram(m, platform, "scales", entry_bits, DEPTH)
        word = Signal(len(self.scale_word), reset_less=True)
        parts = [word[n : n + entry_bits] for n in range(0, len(word), entry_bits)]
        part, copying = Signal(counting(len(parts))), Signal()
        with m.If(copying):
            more = ~equals(part, len(parts) - 1)
            m.d.sync += [
                scales_end.eq(scales_end + 1),
                part.eq(Mux(more, part + 1, 0)),
                copying.eq(more),
            ]
        # Scales come well ahead of their dots, so there is time to choose a part in two steps.
        held_word = register(m, "held_word", self.scale_word)
        with m.If(delayed(m, "held_scales", self.scales_valid, 1)):
            m.d.sync += [word.eq(held_word), copying.eq(1)]
        fours = [
            register(m, f"one_of_four_{n}", pick(parts[n : n + 4], part[:2]))
            for n in range(0, len(parts), 4)
        ]
        m.d.comb += [
            put_scales.addr.eq(register(m, "scales_address", scales_end)),
            put_scales.data.eq(pick(fours, delayed(m, "which_four", part[2:], 1))),
            put_scales.en.eq(delayed(m, "storing_scales", copying, 1)),
        ]

        entry = Cat(self.dots, self.dots_place)
        put_dots, get_dots = registered_ram(m, platform, "block_dots", len(entry), DEPTH)
        m.d.comb += [
            put_dots.addr.eq(dots_end),
            put_dots.data.eq(entry),
            put_dots.en.eq(self.dots_valid),
        ]
        with m.If(self.dots_valid):
            m.d.sync += dots_end.eq(dots_end + 1)

        turns = design.accumulators // design.scalers
        asked_turn, read_turn, turn = (
            Signal(counting(turns), name=n) for n in ("asked_turn", "read_turn", "turn")
        )
        waiting, reading = dots_end != head, Signal()
        with m.If(self.advance):
            m.d.sync += [reading.eq(waiting), self.valid.eq(reading)]
            m.d.sync += [read_turn.eq(asked_turn), turn.eq(read_turn)]
            with m.If(waiting & equals(asked_turn, turns - 1)):
                m.d.sync += [head.eq(head + 1), asked_turn.eq(0)]
            with m.Elif(waiting):
                m.d.sync += asked_turn.eq(asked_turn + 1)
        last_turn = equals(turn, turns - 1)

        for port in (get_scales, get_dots):
            m.d.comb += [port.addr.eq(head), port.en.eq(self.advance)]
        for number in range(design.scalers):
            own = range(number, design.accumulators, design.scalers)
            for output, port in ((self.dot[number], get_dots), (self.scale[number], get_scales)):
                m.d.comb += output.eq(
                    pick([port.data.word_select(n, len(output)) for n in own], turn)
                )
        stored = self.place.shape()(get_dots.data[len(self.dots) :])
        m.d.comb += [self.place.eq(stored), self.place.ends_panel.eq(stored.ends_panel & last_turn)]
        return m
