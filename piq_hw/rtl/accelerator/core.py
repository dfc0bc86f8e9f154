"""The parts joined, and the life of a job: load, run, and end or drain."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware import registers
from piq_hw.hardware.accelerator import VECTOR_BURST_BEATS, Accelerator
from piq_hw.hardware.registers import DESCRIPTOR, Error, Register
from piq_hw.rtl.accelerator.axi import axi4, axi4_lite, is_error
from piq_hw.rtl.accelerator.control import ERROR_BITS, Control, layout
from piq_hw.rtl.accelerator.requests import Requests
from piq_hw.rtl.accelerator.sums import SumWriter
from piq_hw.rtl.accelerator.weights import WeightQueue
from piq_hw.rtl.engine import Engine
from piq_hw.rtl.parts import counting, delayed, equals, plus, register
from piq_hw.rtl.shapes import JOB

_FIELD_DELAY = 2


def accelerator_signature(own: Accelerator) -> wiring.Signature:
    weights = axi4(own.address_bits, own.port_bytes, writes=False)
    return wiring.Signature(
        {"s_axi": In(axi4_lite(registers.ADDRESS_BITS))}
        | {f"m_axi_weights{port}": Out(weights) for port in range(own.ports)}
        | {"m_axi_vectors": Out(axi4(own.address_bits, own.vector_bytes, writes=True))}
        | {"irq": Out(1)}
    )


class AcceleratorCore(wiring.Component):
    """`docs/accelerator.md` describes its ports. Jobs run one after another, each from a reset
    datapath, so that nothing of a failed job reaches the next."""

    def __init__(self, accelerator: Accelerator) -> None:
        self._accelerator = accelerator
        super().__init__(accelerator_signature(accelerator))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        own, vectors = self._accelerator, self.m_axi_vectors
        ports = [getattr(self, f"m_axi_weights{port}") for port in range(own.ports)]
        idle = Signal(init=1)
        tile_bits = (own.engine.max_tiles - 1).bit_length()
        transfer_bits = ((own.tile_transfers << tile_bits) - 1).bit_length()

        m.submodules.control = control = Control(own)
        datapath: dict[str, Any] = {
            "engine": Engine(own.engine),
            "weight_requests": Requests(
                own.ports, own.port_bytes, own.burst_beats, own.beat_queue_depth
            ),
            "weights": WeightQueue(own),
            "activation_requests": Requests(
                1, own.vector_bytes, VECTOR_BURST_BEATS, own.vector_window, transfer_bits
            ),
            "writer": SumWriter(own),
        }
        for name, part in datapath.items():
            m.submodules[name] = ResetInserter(idle)(part)
        engine, weight_requests, weights, activation_requests, writer = datapath.values()
        wiring.connect(m, wiring.flipped(self.s_axi), control.bus)
        wiring.connect(m, weights.words, engine.s_axis_weights)
        wiring.connect(m, engine.m_axis_sums, writer.sums)

        # One bit walks along the descriptor's words; past them it starts the job.
        step = Signal(_FIELD_DELAY + len(DESCRIPTOR) + 1)
        failure, failing, running = Signal(ERROR_BITS), Signal(), Signal()
        begin = idle & control.waiting & ~control.halted & ~failing
        m.d.sync += step.eq(Cat(begin, step[:-1]))
        m.d.sync += control.field_number.eq(Mux(idle, 0, control.field_number + 1))
        start = step[-1] & ~failing

        def showing(field: Register) -> Value:
            return step[_FIELD_DELAY + DESCRIPTOR.index(field)]

        shape = Signal(32, reset_less=True)
        mode = Signal(layout(registers.JOB_MODE), reset_less=True)
        for field, held in ((registers.JOB_SHAPE, shape), (registers.JOB_MODE, mode)):
            with m.If(showing(field)):
                m.d.sync += held.eq(control.field)
        job = JOB(Cat(shape, mode.engine))
        last_transfer = _times_plus(job.last_tile[:tile_bits], own.tile_transfers, transfer_bits)

        misaligned = []
        for field, part, bits in (
            (registers.WEIGHTS_ADDRESS, weight_requests, weight_requests.stripe_bits),
            (registers.ACTIVATIONS_ADDRESS, activation_requests, activation_requests.stripe_bits),
            (registers.SUMS_ADDRESS, writer, writer.burst_bits),
        ):
            m.d.comb += [part.address.eq(control.field), part.set_address.eq(showing(field))]
            m.d.comb += part.stop.eq(failing)
            misaligned.append(showing(field) & control.field[:bits].any())
        m.d.comb += [
            self.irq.eq(control.irq),
            control.pop.eq(showing(DESCRIPTOR[-1])),
            control.working.eq(~idle | failing),
            control.failure.eq(failure),
            engine.s_axis_job.tdata.eq(job),
            engine.s_axis_job.tvalid.eq(start),
            weight_requests.last_beat.eq(control.field),
            weight_requests.set_last_beat.eq(showing(registers.WEIGHTS_LAST_BEAT)),
            weight_requests.start.eq(start),
            weight_requests.freed.eq(weights.freed),
            weight_requests.drive(ports, control.high("weights")),
            weights.valid.eq(Cat(port.rvalid for port in ports)),
            [lane.eq(port.rdata) for lane, port in zip(weights.data, ports, strict=True)],
            weights.discard.eq(failing),
            activation_requests.last_beat.eq(register(m, "last_transfer", last_transfer)),
            activation_requests.set_last_beat.eq(showing(registers.ACTIVATIONS_ADDRESS)),
            activation_requests.start.eq(start),
            activation_requests.freed.eq(self._collect(m, engine.s_axis_activations, idle)),
            activation_requests.drive([vectors], control.high("vectors")),
            writer.halve.eq(mode.halve),
            writer.drive(vectors, control.high("vectors")),
        ]

        starved = engine.s_axis_weights.tready & ~engine.s_axis_weights.tvalid
        written = writer.ended & writer.settled & running
        read_errors = Cat(bus.rvalid & is_error(bus.rresp) for bus in (*ports, vectors))
        too_short = delayed(m, "too_short", starved & weight_requests.settled & weights.empty, 1)
        too_long = written & ~weight_requests.settled
        causes = {
            Error.REFUSED: engine.refused & running,
            Error.MISALIGNED: Cat(misaligned).any(),
            Error.LENGTH: (too_short & running) | too_long,
            Error.READ: delayed(m, "read_error", read_errors.any(), 1),
            Error.WRITE: vectors.bvalid & is_error(vectors.bresp),
            Error.OVERFLOW: control.overflow,
            Error.ABORTED: control.abort,
        }
        with m.If(~failing & ~control.halted):
            for error, cause in reversed(causes.items()):
                with m.If(cause):
                    m.d.sync += [failing.eq(1), failure.eq(error)]

        quiet = weight_requests.settled & activation_requests.settled & writer.settled
        # `stop` takes effect a cycle after `failing`.
        drained = Signal()
        m.d.sync += drained.eq(failing & delayed(m, "stopped", failing, 1) & quiet & ~drained)
        m.d.comb += [
            control.stalled.eq(starved & running),
            control.finished.eq(written & quiet & ~failing),
            control.report.eq(drained),
        ]
        with m.If(begin):
            m.d.sync += idle.eq(0)
        with m.If(start):
            m.d.sync += running.eq(1)
        with m.If(control.finished | drained):
            m.d.sync += [idle.eq(1), running.eq(0), step.eq(0)]
        with m.If(drained):
            m.d.sync += failing.eq(0)
        return m

    def _collect(self, m: Module, beats: Any, idle: Value) -> Value:
        """Joins transfers to beats of activations, which the engine always has room for."""
        bus, chunks = self.m_axi_vectors, self._accelerator.activation_chunks
        held = Signal(chunks * len(bus.rdata), reset_less=True)
        chunk = Signal(counting(chunks))
        whole = equals(chunk, chunks - 1)
        m.d.sync += beats.tvalid.eq(bus.rvalid & whole)
        with m.If(bus.rvalid):
            m.d.sync += held.eq(Cat(held[len(bus.rdata) :], bus.rdata))
            m.d.sync += chunk.eq(Mux(whole, 0, chunk + 1))
        with m.If(idle):
            m.d.sync += chunk.eq(0)
        m.d.comb += beats.tdata.eq(held)
        arrived: Value = delayed(m, "arrived", bus.rvalid, 1)
        return arrived


def _times_plus(last: Value, count: int, bits: int) -> Value:
    """(`last` + 1) x `count` - 1, by shifts, so that it takes no multiplier."""
    total = Const(count - 1, bits)
    for shift in range(count.bit_length()):
        if count >> shift & 1:
            total = plus(total, Cat(Const(0, shift), last), bits)
    return total
