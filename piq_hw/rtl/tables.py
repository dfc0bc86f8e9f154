"""Tables of signed sums of activations, in two banks, and the builder that fills them."""

from collections.abc import Callable
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware.design import Design
from piq_hw.hardware.digits import Step
from piq_hw.rtl.parts import add_or_subtract, delayed, equals, lut_ram, register, tabulated
from piq_hw.rtl.shapes import Shapes

_BEAT_DELAY = 2
_READERS = 3
"""Slices that share one copy of a table: the read ports of an AMD LUT RAM."""


class Tables(wiring.Component):
    """Fills the spare bank while the other is read.

    `build` marks a fill's first cycle. A fill asks the activation buffer for one `column` a cycle,
    and `filled` pulses in the cycle after its last. `swap` may come after that. A word given
    in the cycle of `swap` is the last to see the old bank. `entries` shows what `word` addresses,
    by slice and table, two cycles later; `signs` shows its sign bits in the same cycle.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        super().__init__(
            {
                "build": In(1),
                "column": Out(range(design.group)),
                "beat": In(8 * design.tables),
                "filled": Out(1),
                "swap": In(1),
                "word": In(design.slices * design.slice_bits),
                "entries": Out(Shapes(design).entry).array(design.slices, design.tables),
                "signs": Out(design.tables).array(design.slices),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self._design
        sums, address, storing = self._walk(m)

        swapped = delayed(m, "swapped", self.swap, 1)
        bank, spare = Signal(), Signal(init=1)
        with m.If(swapped):
            m.d.sync += [bank.eq(spare), spare.eq(bank)]
        word = register(m, "held_word", self.word)
        fields = [word.word_select(n, design.slice_bits) for n in range(design.slices)]
        for number, field in enumerate(fields):
            m.d.comb += self.signs[number].eq(
                delayed(m, f"signs_{number}", field[: design.tables], 1)
            )

        for table, total in enumerate(sums):
            # With digits of -1 and 1 all of a table's entries end in the same bit.
            shared = int(design.digits.only_odd)
            low: Value = Cat()
            if shared:
                spare_low, low = Signal(name=f"spare_low_{table}"), Signal(name=f"low_{table}")
                with m.If(storing):
                    m.d.sync += spare_low.eq(total[0])
                with m.If(swapped):
                    m.d.sync += low.eq(spare_low)

            for number, field in enumerate(fields):
                if number % _READERS == 0:
                    depth = 2 << design.address_bits
                    ram = lut_ram(m, f"table_{table}_{number}", len(total) - shared, depth)
                    write = ram.write_port()
                    m.d.comb += [
                        write.addr.eq(Cat(address, spare)),
                        write.data.eq(total[shared:]),
                        write.en.eq(storing),
                    ]
                read = ram.read_port(domain="comb")
                # A table that lacks a column lacks the top bit of its address.
                wanted = Cat(field[design.tables + table :: design.tables], Const(0, 1))
                m.d.comb += read.addr.eq(Cat(wanted[: design.address_bits], bank))
                entry = register(m, f"entry_{number}_{table}", Cat(low, read.data))
                m.d.comb += self.entries[number][table].eq(entry)
        return m

    def _walk(self, m: Module) -> tuple[list[Signal], Value, Value]:
        """Each table's running sum, where it belongs, and whether to store it."""
        walk = self._design.walk
        begun = Signal()
        walking = self.build | begun
        step = Signal(range(len(walk)))
        ending = equals(step, len(walk) - 1)
        with m.If(ending):
            m.d.sync += [begun.eq(0), step.eq(0)]
        with m.Elif(walking):
            m.d.sync += [begun.eq(1), step.eq(step + 1)]
        m.d.sync += self.filled.eq(ending)

        def of_step(entry: Callable[[Step], int]) -> Value:
            return tabulated(step, [entry(each) for each in walk])

        m.d.comb += self.column.eq(of_step(lambda s: s.column))
        adding = delayed(m, "adding", walking & of_step(lambda s: s.factor != 0), _BEAT_DELAY)
        double = delayed(m, "double", of_step(lambda s: abs(s.factor) == 2), _BEAT_DELAY)
        subtract = delayed(m, "subtract", of_step(lambda s: s.factor < 0), _BEAT_DELAY)
        stores = walking & of_step(lambda s: s.address is not None)
        storing = delayed(m, "storing", stores, _BEAT_DELAY + 1)
        address = delayed(m, "address", of_step(lambda s: s.address or 0), _BEAT_DELAY + 1)

        sums = []
        for table in range(self._design.tables):
            activation = self.beat.word_select(table, 8).as_signed()
            total = Signal(Shapes(self._design).entry, name=f"total_{table}", reset_less=True)
            term = Mux(double, activation.shift_left(1), activation)
            m.d.sync += total.eq(
                Mux(adding, add_or_subtract(total, term, subtract, total.shape()), 0)
            )
            sums.append(total)
        return sums, address, storing
