"""The float unit and the rounding unit, as custom instructions of a VexRiscv core."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware.coprocessor import ROUNDING_UNIT, FloatOperation, RoundingOperation
from piq_hw.rtl.floats import FloatUnit
from piq_hw.rtl.rounding import RoundingUnit


class Coprocessor(wiring.Component):
    """The ports are those of the core's custom function unit.

    Responses keep the order of commands, and each stays until it is taken. The core has room for
    one response and sends at most two commands ahead, so no response overwrites another.
    Float operations wait while a vector is in the rounding unit.
    """

    def __init__(self, max_columns: int) -> None:
        self._max_columns = max_columns
        super().__init__(
            {
                "cmd_valid": In(1),
                "cmd_ready": Out(1),
                "cmd_payload_function_id": In(10),
                "cmd_payload_inputs_0": In(32),
                "cmd_payload_inputs_1": In(32),
                "rsp_valid": Out(1),
                "rsp_ready": In(1),
                "rsp_payload_outputs_0": Out(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.floats = floats = FloatUnit()
        m.submodules.rounding = rounding = RoundingUnit(self._max_columns)
        port, a, b = floats.port, self.cmd_payload_inputs_0, self.cmd_payload_inputs_1
        rounds = self.cmd_payload_function_id[0] == ROUNDING_UNIT
        operation = self.cmd_payload_function_id[3:7]
        taken = self.cmd_valid & self.cmd_ready

        def asks(wanted: RoundingOperation) -> Signal:
            asked = Signal(name=wanted.name.lower())
            m.d.comb += asked.eq(rounds & (operation[:2] == wanted))
            return asked

        in_flight, dividing, waiting, answered = Signal(2), Signal(), Signal(), Signal()
        done = port.done & ~rounding.busy
        m.d.sync += [
            in_flight.eq(in_flight + (taken & ~rounds) - done),
            answered.eq(taken & rounds),
            waiting.eq(self.rsp_valid & ~self.rsp_ready),
        ]
        with m.If(taken & ~rounds):
            slow = operation.matches(FloatOperation.DIVIDE, FloatOperation.SQUARE_ROOT)
            m.d.sync += dividing.eq(slow)
        with m.Elif(done & (in_flight == 1)):
            m.d.sync += dividing.eq(0)

        pushes = asks(RoundingOperation.PUSH)
        from_rounding, gives_codes = Signal(), Signal()
        index = Signal.like(rounding.index)
        with m.If(taken & rounds):
            m.d.sync += [gives_codes.eq(asks(RoundingOperation.CODES)), index.eq(a)]
        with m.If(taken & rounds | self.rsp_valid & self.rsp_ready):
            m.d.sync += from_rounding.eq(taken & rounds)
        answer = Mux(gives_codes, rounding.codes, rounding.step)
        may_round = (in_flight == 0) & (pushes | ~rounding.busy)
        m.d.comb += [
            self.cmd_ready.eq(Mux(rounds, may_round, ~dividing & ~rounding.busy)),
            self.rsp_valid.eq(done | answered | waiting),
            self.rsp_payload_outputs_0.eq(Mux(from_rounding, answer, port.result)),
            rounding.begin.eq(taken & asks(RoundingOperation.BEGIN)),
            rounding.length.eq(a),
            rounding.hadamard.eq(b),
            rounding.push.eq(taken & pushes),
            rounding.value.eq(a),
            rounding.gain.eq(b),
            rounding.index.eq(Mux(taken & rounds, a, index)),
            rounding.floats.done.eq(port.done),
            rounding.floats.result.eq(port.result),
        ]
        own = rounding.floats
        m.d.comb += [
            port.valid.eq(own.valid | taken & ~rounds),
            port.operation.eq(Mux(own.valid, own.operation, operation)),
            port.a.eq(Mux(own.valid, own.a, a)),
            port.b.eq(Mux(own.valid, own.b, b)),
        ]
        return m
