"""SLIP framing, into the board and out of it."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import crc, stream, wiring
from amaranth.lib.wiring import In, Out

from piq_hw.boards.protocol import END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE
from piq_hw.rtl.parts import block_ram


def crc_unit() -> Any:
    return crc.catalog.CRC16_IBM_3740().create()


class FrameBuffer(wiring.Component):
    """Holds one frame. `full` is set only for an undamaged one, and stays until `release`.

    Bytes that come meanwhile are dropped. `data` follows `address` by a cycle.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        super().__init__(
            {
                "valid": In(1),
                "byte": In(8),
                "full": Out(1),
                "release": In(1),
                "address": In(range(size)),
                "data": Out(8),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        into, out = block_ram(m, "frame", 8, self._size)
        m.submodules.check = check = crc_unit()
        length, escaped = Signal(range(self._size + 1)), Signal()
        plain, store, ended, spoiled = Signal(8, reset_less=True), Signal(), Signal(), Signal()

        m.d.sync += [
            plain.eq(Mux(escaped, Mux(self.byte == ESCAPED_END, END, ESCAPE), self.byte)),
            store.eq(self.valid & (self.byte != END) & (self.byte != ESCAPE)),
            ended.eq(self.valid & (self.byte == END)),
        ]
        with m.If(self.valid):
            m.d.sync += escaped.eq(self.byte == ESCAPE)
        room = ~self.full & ~length[-1]
        with m.If(store):
            m.d.sync += [length.eq(length + 1), spoiled.eq(spoiled | ~room)]
        with m.If(ended):
            m.d.sync += [length.eq(0), spoiled.eq(0)]
            with m.If(check.match_detected & ~spoiled):
                m.d.sync += self.full.eq(1)
        with m.If(self.release):
            m.d.sync += self.full.eq(0)
        m.d.comb += [check.start.eq(ended), check.valid.eq(store), check.data.eq(plain)]
        m.d.comb += [into.en.eq(store & room), into.addr.eq(length), into.data.eq(plain)]
        m.d.comb += [out.addr.eq(self.address), self.data.eq(out.data)]
        return m


class Escaper(wiring.Component):
    """Sends `byte` after a pulse of `start`, escaped unless `raw`. Both hold while it is `busy`."""

    def __init__(self) -> None:
        super().__init__(
            {
                "start": In(1),
                "byte": In(8),
                "raw": In(1),
                "busy": Out(1),
                "line": Out(stream.Signature(8)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        escaping = Signal()
        special = ~self.raw & ((self.byte == END) | (self.byte == ESCAPE))
        m.d.comb += self.line.valid.eq(self.busy)
        with m.If(self.start):
            m.d.sync += [self.busy.eq(1), escaping.eq(special)]
            m.d.sync += self.line.payload.eq(Mux(special, ESCAPE, self.byte))
        with m.Elif(self.line.ready):
            m.d.sync += [self.busy.eq(escaping), escaping.eq(0)]
            m.d.sync += self.line.payload.eq(Mux(self.byte == END, ESCAPED_END, ESCAPED_ESCAPE))
        return m
