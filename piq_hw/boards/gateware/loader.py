"""Runs commands: the host's from a frame, and the self-test's from a ROM."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from piq_hw.boards.gateware.buses import ACCESS
from piq_hw.boards.gateware.frames import Escaper, FrameBuffer, crc_unit
from piq_hw.boards.gateware.uart import Receiver, Transmitter
from piq_hw.boards.protocol import END, OPCODE_FIELDS, Condition, Kind, Space
from piq_hw.rtl.parts import pick

DEVICES = {
    "registers": Space.REGISTERS,
    "vectors": Space.VECTORS,
    "weights": Space.WEIGHTS,
    "flash": Space.FLASH,
}


class Loader(wiring.Component):
    """Starts with the self-test. `ended` pulses after a final command; a WAIT lasts
    2^`patience_bits` cycles at most."""

    def __init__(
        self, self_test: bytes, frame_bytes: int, cycles_per_bit: int, patience_bits: int
    ) -> None:
        self._self_test, self._frame_bytes = self_test, frame_bytes
        self._cycles_per_bit, self._patience_bits = cycles_per_bit, patience_bits
        ports = {"rx": In(1), "tx": Out(1), "verdict": Out(2), "ended": Out(1)}
        super().__init__(ports | {name: Out(ACCESS) for name in DEVICES})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.receiver = receiver = Receiver(self._cycles_per_bit)
        m.submodules.transmitter = transmitter = Transmitter(self._cycles_per_bit)
        m.submodules.frame_buffer = frame = FrameBuffer(self._frame_bytes)
        m.submodules.escaper = escaper = Escaper()
        m.submodules.check = check = crc_unit()
        m.submodules.self_test = rom = memory.Memory(
            shape=8, depth=len(self._self_test), init=self._self_test, attrs={"rom_style": "block"}
        )
        wiring.connect(m, escaper.line, transmitter.bytes)
        m.d.comb += [receiver.pin.eq(self.rx), self.tx.eq(transmitter.pin)]
        m.d.comb += [frame.valid.eq(receiver.valid), frame.byte.eq(receiver.byte)]

        # The next byte of the commands, which takes two cycles to follow the cursor.
        testing, script = Signal(init=1), rom.read_port()
        cursor = Signal(range(max(self._frame_bytes, len(self._self_test))))
        fetched, stale = Signal(8, reset_less=True), Signal(3, init=0b111)
        advance, rewind = Signal(), Signal()
        m.d.comb += [script.addr.eq(cursor), frame.address.eq(cursor)]
        m.d.sync += [fetched.eq(Mux(testing, script.data, frame.data)), stale.eq(stale >> 1)]
        with m.If(advance):
            m.d.sync += cursor.eq(cursor + 1)
        with m.If(rewind):
            m.d.sync += [cursor.eq(0), stale.eq(0b111)]

        opcode = Signal(data.StructLayout(OPCODE_FIELDS))
        count, address, byte = (Signal(bits, reset_less=True) for bits in (8, 32, 8))
        sequence, repeated, matched, wanted = Signal(8), Signal(), Signal(), Signal()
        writing, start, done = opcode.kind == Kind.WRITE, Signal(), Signal()
        reply, waited = Signal(8, reset_less=True), Signal(self._patience_bits + 1)
        holds = {Condition.ALWAYS: 1, Condition.ONCE: testing | ~repeated}
        holds |= {Condition.MATCHED: matched, Condition.MISMATCHED: ~matched}
        m.d.sync += wanted.eq(
            Cat(holds[when] for when in Condition).bit_select(opcode.condition, 1)
        )

        buses = [getattr(self, name) for name in DEVICES]
        outside = opcode.space < len(buses)
        for bus, space in zip(buses, DEVICES.values(), strict=True):
            m.d.comb += [bus.address.eq(address), bus.data.eq(byte)]
            m.d.sync += [bus.start.eq(start & (opcode.space == space)), bus.write.eq(writing)]
        m.d.sync += [
            done.eq(Cat(start & ~outside, *(bus.done for bus in buses)).any()),
            reply.eq(Mux(outside, pick([b.reply for b in buses], opcode.space[:2]), self.verdict)),
        ]

        pulses = (advance, start, escaper.start, check.valid, check.start, self.ended)
        m.d.sync += [pulse.eq(0) for pulse in pulses]
        m.d.comb += [escaper.byte.eq(byte), check.data.eq(byte)]
        with m.If(~waited[-1]):
            m.d.sync += waited.eq(waited + 1)
        sent = ~escaper.start & ~escaper.busy

        def take() -> None:
            m.d.sync += [advance.eq(1), stale.eq(0b111)]

        def send(value: Any, *, raw: bool = False) -> None:
            m.d.sync += [byte.eq(value), escaper.raw.eq(raw), escaper.start.eq(raw | ~testing)]
            m.d.sync += check.valid.eq(not raw)

        with m.FSM(init="opcode"):
            with m.State("idle"):
                m.d.comb += rewind.eq(1)
                with m.If(sent & testing):
                    m.d.sync += check.start.eq(1)
                    m.next = "opcode"
                with m.Elif(sent & frame.full):
                    send(END, raw=True)
                    m.d.sync += check.start.eq(1)
                    m.next = "sequence"
            with m.State("sequence"), m.If(sent & ~stale[0]):
                m.d.sync += [repeated.eq(fetched == sequence), sequence.eq(fetched)]
                send(fetched)
                take()
                m.next = "opcode"
            with m.State("opcode"), m.If(sent & ~stale[0]):
                m.d.sync += opcode.eq(fetched)
                take()
                m.next = "operand 0"
            for n in range(5):
                with m.State(f"operand {n}"), m.If(~stale[0]):
                    m.d.sync += [Cat(count, address).word_select(n, 8).eq(fetched), waited.eq(0)]
                    take()
                    m.next = f"operand {n + 1}" if n < 4 else "start"
                    if n == 0:
                        with m.If(opcode.kind == Kind.STOP):
                            m.next = "crc 0"

            with m.State("start"), m.If(~stale[0]):
                m.d.sync += [byte.eq(fetched), start.eq(wanted)]
                with m.If(writing):
                    take()
                with m.If(wanted):
                    m.next = "access"
                with m.Else():
                    m.next = "step"
            with m.State("access"), m.If(done):
                m.next = "step"
                with m.If(opcode.kind == Kind.READ):
                    send(reply)
                with m.Elif(opcode.kind == Kind.WAIT):
                    with m.If((reply & count).any() & ~waited[-1]):
                        m.next = "start"
                with m.Elif(opcode.space == Space.TEXT):
                    send(byte, raw=True)
                with m.Elif(opcode.space == Space.VERDICT):
                    m.d.sync += self.verdict.eq(byte)
                with m.Elif(opcode.space == Space.CHECK):
                    m.d.sync += check.valid.eq(1)
            with m.State("step"), m.If(sent):
                m.d.sync += [count.eq(count - 1), address[:8].eq(address[:8] + 1)]
                m.next = "start"
                with m.If((count == 0) | (opcode.kind == Kind.WAIT)):
                    m.next = "end"
            with m.State("end"):
                m.d.sync += self.ended.eq(opcode.final & wanted)
                with m.If(opcode.space == Space.CHECK):
                    m.d.sync += [matched.eq(check.match_detected), check.start.eq(1)]
                m.next = "opcode"

            # Feeding the CRC its own high byte moves the low byte up.
            for n, following in enumerate(("crc 1", "close")):
                with m.State(f"crc {n}"), m.If(sent & ~check.valid):
                    send(check.crc[8:])
                    m.next = following
            with m.State("close"), m.If(sent):
                with m.If(~testing):
                    send(END, raw=True)
                    m.d.comb += frame.release.eq(1)
                m.d.sync += testing.eq(opcode.final)
                m.next = "idle"
        return m
