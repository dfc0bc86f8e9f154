import numpy as np
import pytest
from amaranth.sim import Simulator

from piq_hw.hardware.coprocessor import FloatOperation as Op
from piq_hw.rtl.floats import DIVIDING_LATENCY, LATENCY, FloatUnit
from tests.rtl.float_cases import defined, edge_pairs, expected, operands

SLOW = (Op.DIVIDE, Op.SQUARE_ROOT)
EVERY_EDGE = (Op.ADD, Op.MULTIPLY, Op.DIVIDE, Op.LESS_OR_EQUAL)


def check_every_operation(count):
    unit, random = FloatUnit(), np.random.default_rng(0)
    port = unit.port

    async def bench(ctx):
        for operation in Op:
            many = count if operation <= Op.SQUARE_ROOT else count // 8
            edges = edge_pairs()[:, :: 1 if operation in EVERY_EDGE else 15]
            a, b = defined(operation, np.hstack([edges, operands(random, many)]))
            latency = DIVIDING_LATENCY if operation in SLOW else LATENCY
            results = []
            ctx.set(port.operation, operation)
            for cycle in range(len(a) + latency):
                ctx.set(port.valid, cycle < len(a))
                ctx.set(port.a, int(a[cycle % len(a)]))
                ctx.set(port.b, int(b[cycle % len(a)]))
                _, _, done, result = await ctx.tick().sample(port.done, port.result)
                assert done == (cycle >= latency)
                results += [result] * done
            wrong = np.flatnonzero(results != expected(operation, a, b))
            assert not [f"{operation.name} {a[i]:08x} {b[i]:08x}: {results[i]:08x}" for i in wrong]

    simulator = Simulator(unit)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


def test_every_operation_gives_numpys_bits_one_a_cycle():
    check_every_operation(120)


@pytest.mark.slow
def test_many_more_operands():
    check_every_operation(10_000)
