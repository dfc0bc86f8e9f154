"""The registers, and the queue of jobs behind them."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware import registers
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.registers import DESCRIPTOR, QUEUE_JOBS, Error, Register
from piq_hw.rtl.accelerator.axi import axi4_lite
from piq_hw.rtl.parts import delayed, equals, lut_ram, pick, register

FIELD_BITS = (len(DESCRIPTOR) - 1).bit_length()
ERROR_BITS = registers.STATUS.widths["error"]


def layout(of: Register) -> data.StructLayout:
    return data.StructLayout(of.widths)


class Control(wiring.Component):
    """`field` shows word `field_number` of the oldest job two cycles later; `pop` removes it.

    `report` ends a failure: it shows `failure` in the status, and the queue stays empty until the
    host recovers.
    """

    def __init__(self, accelerator: Accelerator) -> None:
        self._accelerator = accelerator
        high_bits = accelerator.address_bits - 32
        super().__init__(
            {
                "bus": In(axi4_lite(registers.ADDRESS_BITS)),
                "irq": Out(1),
                "waiting": Out(1),
                "field_number": In(FIELD_BITS),
                "field": Out(32),
                "pop": In(1),
                "abort": Out(1),
                "overflow": Out(1),
                "working": In(1),
                "stalled": In(1),
                "finished": In(1),
                "report": In(1),
                "failure": In(ERROR_BITS),
                "halted": Out(1),
            }
            | {name: Out(high_bits) for name in ("weights_high", "vectors_high") if high_bits}
        )

    def high(self, name: str) -> Value:
        return getattr(self, f"{name}_high", Cat())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bus = self.bus
        # The master holds a write's address and data while `ready` is decided.
        writing = Signal()
        m.d.sync += writing.eq(bus.awvalid & bus.wvalid & ~writing & ~bus.bvalid)
        m.d.sync += bus.bvalid.eq(writing | (bus.bvalid & ~bus.bready))
        m.d.comb += [bus.awready.eq(writing), bus.wready.eq(writing)]

        def written(target: Register) -> Value:
            return writing & equals(bus.awaddr[2:], target.offset >> 2)

        asked = written(registers.COMMAND)
        command = Signal(layout(registers.COMMAND))
        m.d.sync += command.eq(0)
        with m.If(asked):
            m.d.sync += command.eq(bus.wdata)
        interrupts = Signal(layout(registers.INTERRUPTS))
        settings = {
            registers.INTERRUPTS: Value.cast(interrupts),
            registers.WEIGHTS_HIGH: self.high("weights"),
            registers.VECTORS_HIGH: self.high("vectors"),
        }
        for target, held in settings.items():
            with m.If(written(target)):
                m.d.sync += held.eq(bus.wdata)

        status = Signal(layout(registers.STATUS))
        done, error = Signal(), Signal(ERROR_BITS)
        m.d.sync += done.eq(self.finished | (done & ~command.acknowledge))
        with m.If(command.recover):
            m.d.sync += error.eq(Error.NONE)
        with m.If(self.report):
            m.d.sync += error.eq(self.failure)
        m.d.sync += self.irq.eq((done & interrupts.done) | (self.halted & interrupts.error))
        full = self._queue(m, writing, command.submit)
        # A job's last cycle sets `done` and counts it, so the host sees those when `busy` falls.
        busy = self.waiting | self.working | command.submit | self.abort | self.overflow
        m.d.comb += [
            self.halted.eq(error.any()),
            self.abort.eq(command.abort),
            status.busy.eq(busy | delayed(m, "was_busy", busy, 1)),
            status.full.eq(full),
            status.done.eq(done),
            status.error.eq(error),
        ]

        readable = settings | {
            registers.IDENTITY: Const(registers.IDENTITY_WORD, 32),
            registers.DESIGN: Const(self._accelerator.signature, 32),
            registers.STATUS: Value.cast(status),
        }
        events = {
            registers.JOBS_DONE: self.finished,
            registers.BUSY_CYCLES: self.working,
            registers.STALLED_CYCLES: self.stalled,
        }
        for target, event in events.items():
            readable[target] = count = Signal(32, name=target.name)
            with m.If(delayed(m, f"{target.name}_event", event, 1)):
                m.d.sync += count.eq(count + 1)
            with m.If(command.clear_counters):
                m.d.sync += count.eq(0)
        self._reads(m, readable)
        return m

    def _queue(self, m: Module, writing: Value, submit: Value) -> Value:
        head, tail = (Signal(range(2 * QUEUE_JOBS), name=name) for name in ("head", "tail"))
        full = (head[:-1] == tail[:-1]) & (head[-1] ^ tail[-1])
        number, page = self.bus.awaddr[2:][:FIELD_BITS], self.bus.awaddr[2 + FIELD_BITS :]
        describing = writing & equals(page, DESCRIPTOR[0].offset >> 2 + FIELD_BITS)
        ram = lut_ram(m, "descriptors", 32, QUEUE_JOBS << FIELD_BITS)
        write, read = ram.write_port(), ram.read_port()
        m.d.comb += [
            write.addr.eq(Cat(number, tail[:-1])),
            write.data.eq(self.bus.wdata),
            write.en.eq(describing & ~full),
            read.addr.eq(Cat(self.field_number, head[:-1])),
            self.field.eq(register(m, "held_field", read.data)),
            self.waiting.eq(head != tail),
        ]
        m.d.sync += self.overflow.eq(full & (describing | submit))
        with m.If(submit & ~full & ~self.halted):
            m.d.sync += tail.eq(tail + 1)
        with m.If(self.pop):
            m.d.sync += head.eq(head + 1)
        with m.If(self.halted):
            m.d.sync += head.eq(tail)
        return full

    def _reads(self, m: Module, readable: dict[Register, Value]) -> None:
        bus = self.bus
        by_number = {target.offset >> 2: value for target, value in readable.items()}
        values = [
            Cat(by_number.get(number, Cat()), Const(0, 32))[:32]
            for number in range(1 << len(bus.araddr) - 2)
        ]
        answer = Signal(32, reset_less=True)
        m.d.comb += [bus.arready.eq(~bus.rvalid), bus.rdata.eq(answer)]
        m.d.sync += bus.rvalid.eq((bus.arvalid & ~bus.rvalid) | (bus.rvalid & ~bus.rready))
        with m.If(~bus.rvalid):
            m.d.sync += answer.eq(pick(values, bus.araddr[2:]))
