"""The address side of a read master."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.rtl.accelerator.axi import full_width_bursts
from piq_hw.rtl.parts import equals, extended, plus

_ADDRESS_BITS = 32


class Requests(wiring.Component):
    """Asks each port for its burst of one stripe after another, from two cycles after `start`.

    A stripe is aligned to its size, so no burst crosses 4 KiB. At most `window` beats are asked
    for and not yet `freed`, so that data never has to wait and cannot block a shared bus.
    """

    def __init__(
        self, ports: int, port_bytes: int, burst_beats: int, window: int, count_bits: int = 32
    ) -> None:
        self._port_bytes, self._burst_beats, self._window = port_bytes, burst_beats, window
        self.stripe_bits = (ports * port_bytes * burst_beats).bit_length() - 1
        super().__init__(
            {
                "address": In(_ADDRESS_BITS),
                "set_address": In(1),
                "last_beat": In(count_bits),
                "set_last_beat": In(1),
                "start": In(1),
                "stop": In(1),
                "freed": In(1),
                "settled": Out(1),
                "stripe": Out(_ADDRESS_BITS - self.stripe_bits),
                "length": Out(range(burst_beats)),
                "valid": Out(ports),
                "ready": In(ports),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        last_length = Signal.like(self.length, name="last_length", reset_less=True)
        bursts_left = Signal(max(1, len(self.last_beat) - len(last_length)), reset_less=True)
        promised = Signal(range(self._window + 1))
        active, asking, asked, final, room = (
            Signal(name=name) for name in ("active", "asking", "asked", "final", "room")
        )

        headroom = Const(self._burst_beats)
        # A burst adds its length and one, and a freed beat takes one.
        grown = plus(self.length, ~self.freed, len(promised))
        change = Mux(asked, grown, extended(self.freed, len(promised)))
        m.d.sync += [
            self.valid.eq(self.valid & ~self.ready),
            asked.eq(0),
            final.eq(equals(bursts_left, 0)),
            room.eq(~plus(promised, headroom, len(promised))[-1]),
            promised.eq(plus(promised, change, len(promised))),
        ]
        with m.If(asking & ~asked & ~self.valid.any()):
            m.d.sync += [asking.eq(0), self.stripe.eq(self.stripe + 1)]
        with m.If(active & room & ~asking):
            m.d.sync += [
                self.valid.eq(-1),
                asking.eq(1),
                asked.eq(1),
                self.length.eq(Mux(final, last_length, self._burst_beats - 1)),
                active.eq(~final),
            ]
        with m.If(asked):
            m.d.sync += bursts_left.eq(bursts_left - 1)

        with m.If(self.set_address):
            m.d.sync += self.stripe.eq(self.address[self.stripe_bits :])
        with m.If(self.set_last_beat):
            m.d.sync += Cat(last_length, bursts_left).eq(self.last_beat)
        with m.If(self.start):
            m.d.sync += active.eq(1)
        with m.If(self.stop):
            m.d.sync += active.eq(0)
        m.d.comb += self.settled.eq(~active & ~asking & equals(promised, 0))
        return m

    def drive(self, buses: Sequence[Any], high: Value) -> list[Any]:
        """Assignments for the read address channels."""
        burst_bytes = self._port_bytes * self._burst_beats
        return [
            [
                bus.araddr.eq(Cat(Const(port * burst_bytes, self.stripe_bits), self.stripe, high)),
                bus.arlen.eq(self.length),
                bus.arvalid.eq(self.valid[port]),
                self.ready[port].eq(bus.arready),
                bus.rready.eq(1),
                full_width_bursts(bus, "ar"),
            ]
            for port, bus in enumerate(buses)
        ]
