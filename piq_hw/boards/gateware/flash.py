"""A reader of QSPI flash, which also lets the loader speak plain SPI to it."""

from typing import Any

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.boards.flash_commands import CHIP_BYTES, WEIGHTS_OFFSET
from piq_hw.boards.gateware.buses import ACCESS, words
from piq_hw.rtl.parts import delayed

_ADDRESS_BITS = (CHIP_BYTES - 1).bit_length()
_FAST_READ_QUAD_OUTPUT = 0x6B
_HEADER_CLOCKS = 40
"""Eight each for the instruction, three bytes of address and the wait."""
_PINS = wiring.Signature(
    {"select": Out(1), "pulse": Out(1), "drive": Out(1), "data_out": Out(1), "data_in": In(4)}
)


class FlashController(wiring.Component):
    """Gives a byte every two cycles. Between consecutive addresses it only stops the clock.

    The pads make a clock pulse in the second half of each cycle with `pulse`, and register
    `data_in` as that cycle ends. Only IO0 is ever driven. Requests to write do nothing.
    """

    def __init__(self, word_bytes: int) -> None:
        self._shift = word_bytes.bit_length() - 1
        bus = In(words(word_bytes, _ADDRESS_BITS - self._shift))
        super().__init__({"bus": bus, "access": In(ACCESS), "ended": In(1), "pins": Out(_PINS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bus, access, pins = self.bus, self.access, self.pins
        expected, clocks = Signal(len(bus.address), reset_less=True), Signal(6)
        loader_waits, received = Signal(), Signal(8, reset_less=True)
        place = Cat(Const(0, self._shift), expected)
        low_bits = WEIGHTS_OFFSET.bit_length() - 1
        place = Cat(place[:low_bits], place[low_bits:] + 1)[:_ADDRESS_BITS]
        header = Cat(place, Const(_FAST_READ_QUAD_OUTPUT, 8))[::-1]

        m.d.sync += [pins.pulse.eq(0), clocks.eq(clocks + 1)]
        with m.If(access.start):
            m.d.sync += loader_waits.eq(1)
        spi_done = Signal()
        with m.FSM():
            with m.State("deselected"):
                m.d.sync += [pins.select.eq(0), expected.eq(bus.address)]
                with m.If(clocks[1] & (loader_waits | bus.valid)):
                    m.d.sync += [pins.select.eq(1), pins.drive.eq(1), clocks.eq(0)]
                    with m.If(loader_waits):
                        m.next = "spi waits"
                    with m.Else():
                        m.next = "header"
            with m.State("header"):
                m.d.sync += [pins.pulse.eq(1), pins.data_out.eq(header.bit_select(clocks[:5], 1))]
                m.d.sync += pins.drive.eq(~clocks[5])
                with m.If(clocks == _HEADER_CLOCKS - 1):
                    m.next = "between words"
            with m.State("between words"):
                m.d.sync += clocks.eq(0)
                with m.If(loader_waits | bus.valid & (bus.address != expected)):
                    m.next = "deselected"
                with m.Elif(bus.valid):
                    m.d.sync += pins.pulse.eq(1)
                    m.next = "word"
            with m.State("word"):
                m.d.sync += pins.pulse.eq(1)
                with m.If(clocks[: 1 + self._shift] == len(bus.word) // 4 - 2):
                    m.d.comb += bus.ready.eq(1)
                    m.d.sync += expected.eq(expected + 1)
                    m.next = "between words"
            with m.State("spi waits"):
                m.d.sync += [clocks.eq(0), loader_waits.eq(0)]
                with m.If(loader_waits | access.start):
                    m.next = "spi"
                with m.Elif(self.ended):
                    m.next = "deselected"
            with m.State("spi"):
                m.d.sync += pins.pulse.eq(1)
                m.d.sync += pins.data_out.eq(access.data[::-1].bit_select(clocks[:3], 1))
                with m.If(clocks[:3].all()):
                    m.d.comb += spi_done.eq(1)
                    m.next = "spi waits"

        tag, earlier = Signal.like(bus.tag), Signal(len(bus.word) - 4, reset_less=True)
        nibbles = Cat(earlier, pins.data_in)
        with m.If(bus.ready):
            m.d.comb += tag.eq(bus.tag)
        m.d.sync += [earlier.eq(nibbles[4:]), received.eq(Cat(pins.data_in[1], received))]
        m.d.comb += [
            bus.word.eq(Cat(nibbles.word_select(n ^ 1, 4) for n in range(len(nibbles) // 4))),
            bus.word_tag.eq(delayed(m, "tag", tag, 2)),
            access.reply.eq(received),
            access.done.eq(delayed(m, "spi_done", spi_done, 3)),
        ]
        return m
