"""A vector's gain, Hadamard transform and rounding to int8, as docs/arithmetic.md gives them."""

import struct
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.formats.catalogue import ACTIVATION_MAX
from piq_hw.hardware.coprocessor import FloatOperation as Op
from piq_hw.rtl.floats import FLOAT_PORT, INFINITY, NAN
from piq_hw.rtl.parts import block_ram, pick, register

_STAGES = 6


def _bits_of(number: float) -> int:
    return int.from_bytes(struct.pack("<f", number), "little")


class RoundingUnit(wiring.Component):
    """Works in place, in passes that each send one value a cycle through a `FloatUnit`.

    While it is not `busy`, `begin` takes `length` and `hadamard`. Each of that many `push`es then
    takes a `value` and its `gain`, at any pace. Once `busy` falls, `step` holds, and `codes` gives
    codes 4 x `index` and up a cycle after `index`, the first in the low byte.
    """

    def __init__(self, max_columns: int) -> None:
        self._max_columns = max_columns
        super().__init__(
            {
                "begin": In(1),
                "length": In(range(max_columns + 1)),
                "hadamard": In(1),
                "push": In(1),
                "value": In(32),
                "gain": In(32),
                "busy": Out(1),
                "step": Out(32),
                "index": In(range(max_columns // 4)),
                "codes": Out(32),
                "floats": Out(FLOAT_PORT),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        floats = self.floats
        write, read = block_ram(m, "vector", 32, self._max_columns)
        length, count, issued, ended = (
            Signal.like(self.length, name=name) for name in ("length", "count", "issued", "ended")
        )
        hadamard, stage, largest = Signal(), Signal(range(_STAGES)), Signal(31)

        # A pass reads `count` values, and ends when it has written as many.
        reads, last = Signal(), floats.done & (ended + 1 == count)
        arriving = Signal(3)
        m.d.sync += arriving.eq(Cat(reads & (issued != count), arriving))
        m.d.sync += issued.eq(issued + (reads & (issued != count)))
        m.d.sync += ended.eq(ended + floats.done)
        after = register(m, "after", read.data)
        value = register(m, "value", after)
        before = register(m, "before", value)
        place = register(m, "place", register(m, "next_place", register(m, "read_place", issued)))
        m.d.comb += [
            read.en.eq(~self.busy | (reads & (issued != count))),
            read.addr.eq(issued),
            write.en.eq(floats.done),
            write.addr.eq(ended),
            write.data.eq(floats.result),
            self.codes.eq(read.data),
            self.busy.eq(1),
        ]

        def ask(valid: Value | int, operation: Value | int, a: Value, b: Value | int) -> None:
            sinks = (floats.valid, floats.operation, floats.a, floats.b)
            m.d.sync += [s.eq(v) for s, v in zip(sinks, (valid, operation, a, b), strict=True)]

        def begin_pass(state: str, values: Value) -> None:
            m.d.sync += [issued.eq(0), ended.eq(0), count.eq(values)]
            m.next = state

        def mix_or_scale(next_stage: Value) -> None:
            """Groups lie in falling order of size, so those that a stage mixes come first."""
            mixed = length & pick([Const(-2 << n, len(length)) for n in range(_STAGES)], next_stage)
            m.d.sync += stage.eq(next_stage)
            with m.If(hadamard & (next_stage < _STAGES) & mixed.any()):
                begin_pass("MIX", mixed)
            with m.Else():
                begin_pass("SCALE", length)

        m.d.sync += floats.valid.eq(0)
        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += [self.busy.eq(0), read.addr.eq(self.index), write.en.eq(0)]
                with m.If(self.begin):
                    m.d.sync += [length.eq(self.length), hadamard.eq(self.hadamard), largest.eq(0)]
                    begin_pass("LOAD", self.length)
            with m.State("LOAD"):
                ask(self.push, Op.MULTIPLY, self.value, self.gain)
                with m.If(last):
                    mix_or_scale(Const(0, len(stage)))
            with m.State("MIX"):
                m.d.comb += [
                    reads.eq(1),
                    read.addr.eq(_in_pairs(issued, stage)),
                    write.addr.eq(_in_pairs(ended, stage)),
                ]
                high = place[0]
                low_value, high_value = Mux(high, before, value), Mux(high, value, after)
                ask(arriving[-1], Mux(high, Op.SUBTRACT, Op.ADD), low_value, high_value)
                with m.If(last):
                    mix_or_scale((stage + 1)[: len(stage)])
            with m.State("SCALE"):
                m.d.comb += reads.eq(1)
                ask(arriving[-1], Op.MULTIPLY, value, _norm(Mux(hadamard, place ^ length, 0)))
                with m.If(floats.done & (floats.result[:31] > largest)):
                    m.d.sync += largest.eq(floats.result[:31])
                with m.If(last):
                    m.next = "ASK_STEP"
            with m.State("ASK_STEP"):
                ask(1, Op.DIVIDE, largest, _bits_of(ACTIVATION_MAX))
                m.next = "STEP"
            with m.State("STEP"):
                m.d.comb += write.en.eq(0)
                with m.If(floats.done):
                    m.d.sync += self.step.eq(Mux(largest < INFINITY, floats.result, NAN))
                    begin_pass("ROUND", length)
            with m.State("ROUND"):
                m.d.comb += reads.eq(1)
                ask(arriving[-1], Op.DIVIDE, value, self.step)
                live = register(m, "live", self.step.any() & (largest < INFINITY))
                self._pack(m, write, Mux(live, _code(floats.result), 0), ended)
                with m.If(last):
                    m.next = "IDLE"
        return m

    def _pack(self, m: Module, write: Any, code: Value, number: Value) -> None:
        """Codes overwrite values that have been read."""
        earlier = Signal(32)
        word = Mux(number[:2].any(), earlier, 0) | code << Cat(Const(0, 3), number[:2])
        m.d.comb += [write.addr.eq(number[2:]), write.data.eq(word)]
        with m.If(self.floats.done):
            m.d.sync += earlier.eq(word)


def _in_pairs(number: Value, stage: Value) -> Value:
    """An order in which the two values of each butterfly follow each other."""
    return pick([Cat(number[1 : n + 1], number[0], number[n + 1 :]) for n in range(_STAGES)], stage)


def _norm(differences: Value) -> Value:
    """The highest bit in which a value's place differs from the length gives its group's size."""
    norm: Value = Const(_bits_of(1), 32)
    for stages in range(1, _STAGES + 1):
        norm = Mux(differences[stages:].any(), _bits_of(2 ** (-stages / 2)), norm)
    return norm


def _code(quotient: Value) -> Value:
    """The nearest integer, with ties away from zero, within the limit."""
    exponent = quotient[23:31]
    halves = Cat(quotient[16:23], 1) >> (127 + 6 - exponent)[:3]
    too_large = (exponent > 127 + 6) | halves.all()
    size = Mux(too_large, ACTIVATION_MAX, (halves + 1) >> 1)
    return Mux(exponent < 126, 0, Mux(quotient[31], -size, size))[:8]
