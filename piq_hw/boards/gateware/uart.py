"""A UART with eight data bits, no parity and one stop bit."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import cdc, stream, wiring
from amaranth.lib.wiring import In, Out


class Receiver(wiring.Component):
    """`valid` is a pulse, in the middle of the stop bit."""

    def __init__(self, cycles_per_bit: int) -> None:
        self._cycles = cycles_per_bit
        super().__init__({"pin": In(1), "valid": Out(1), "byte": Out(8)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line, timer, bits = Signal(), Signal(range(self._cycles)), Signal(range(11))
        m.submodules.synchronizer = cdc.FFSynchronizer(self.pin, line, init=1)
        m.d.sync += self.valid.eq(0)
        with m.If(bits == 0):
            m.d.sync += timer.eq(self._cycles // 2 - 1)
            with m.If(~line):
                m.d.sync += bits.eq(10)
        with m.Elif(timer != 0):
            m.d.sync += timer.eq(timer - 1)
        with m.Else():
            m.d.sync += [timer.eq(self._cycles - 1), bits.eq(bits - 1)]
            with m.If(bits == 1):
                m.d.sync += self.valid.eq(line)
            with m.Else():
                m.d.sync += self.byte.eq(Cat(self.byte[1:], line))
        return m


class Transmitter(wiring.Component):
    def __init__(self, cycles_per_bit: int) -> None:
        self._cycles = cycles_per_bit
        super().__init__({"bytes": In(stream.Signature(8)), "pin": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        timer, bits = Signal(range(self._cycles)), Signal(range(10))
        waiting, idle = Signal(8, reset_less=True), Signal(init=1)
        m.d.comb += self.bytes.ready.eq(idle)
        with m.If(idle):
            m.d.sync += [timer.eq(self._cycles - 1), bits.eq(9), waiting.eq(self.bytes.payload)]
            m.d.sync += [idle.eq(~self.bytes.valid), self.pin.eq(~self.bytes.valid)]
        with m.Elif(timer != 0):
            m.d.sync += timer.eq(timer - 1)
        with m.Else():
            m.d.sync += [timer.eq(self._cycles - 1), bits.eq(bits - 1), idle.eq(bits == 0)]
            m.d.sync += Cat(self.pin, waiting).eq(Cat(waiting, 1))
        return m
