"""The rounding unit and the float unit, driven as the core drives them."""

import numpy as np
import pytest
from amaranth.sim import Simulator

from piq_hw.hardware.coprocessor import FLOAT_UNIT, ROUNDING_UNIT, FloatOperation, RoundingOperation
from piq_hw.reference.activations import round_activations
from piq_hw.reference.transform import InputTransform
from piq_hw.rtl.coprocessor import Coprocessor
from tests.rtl.float_cases import defined, expected, operands
from tests.samples import gaussian

MAX_COLUMNS = 256
NAN = 0x7FC00000


def execute(commands, seed=0):
    """Two commands may be ahead of the core, which stalls at random and can keep one response."""
    unit, random, results = Coprocessor(MAX_COLUMNS), np.random.default_rng(seed), []

    async def core(ctx):
        sent = retired = 0
        for _ in range(100 * len(commands) + 1000):
            if retired == len(commands):
                return
            sends = sent < min(retired + 2, len(commands))
            kind, operation, a, b = commands[sent] if sends else (0, 0, 0, 0)
            ready = len(results) == retired
            ctx.set(unit.cmd_valid, sends)
            ctx.set(unit.cmd_payload_function_id, kind | operation << 3)
            ctx.set(unit.cmd_payload_inputs_0, int(a))
            ctx.set(unit.cmd_payload_inputs_1, int(b))
            ctx.set(unit.rsp_ready, ready)
            *_, taken, valid, result = await ctx.tick().sample(
                unit.cmd_ready, unit.rsp_valid, unit.rsp_payload_outputs_0
            )
            sent += sends and taken
            results.extend([result] * (valid and ready))
            retired += len(results) > retired and random.random() < 0.6
        raise AssertionError("the coprocessor hangs")

    simulator = Simulator(unit)
    simulator.add_clock(1e-6)
    simulator.add_testbench(core)
    simulator.run()
    return results


def rounding_commands(x, gain, hadamard):
    pairs = zip(x.view(np.uint32), gain.astype(np.float32).view(np.uint32), strict=True)
    return [
        (ROUNDING_UNIT, RoundingOperation.BEGIN, len(x), hadamard),
        *((ROUNDING_UNIT, RoundingOperation.PUSH, *pair) for pair in pairs),
        (ROUNDING_UNIT, RoundingOperation.STEP, 0, 0),
        *((ROUNDING_UNIT, RoundingOperation.CODES, n, 0) for n in range(-(-len(x) // 4))),
    ]


def check_vectors(*cases):
    """One after another on one unit, so that nothing may be left over."""
    cases = [(np.asarray(x, np.float32), np.asarray(g, np.float16), h) for x, g, h in cases]
    programs = [rounding_commands(*case) for case in cases]
    results = iter(execute([command for program in programs for command in program]))
    for (x, gain, hadamard), program in zip(cases, programs, strict=True):
        step, *words = [next(results) for _ in program][len(x) + 1 :]
        with np.errstate(all="ignore"):
            codes, reference = round_activations(InputTransform(gain, hadamard).apply(x))
        assert step == (NAN if np.isnan(reference) else reference.view(np.uint32))
        assert np.array(words, "<u4").view(np.int8).tolist() == [*codes, *[0] * (-len(x) % 4)]


def case(length, scale=1.0, hadamard=True, seed=0):
    return gaussian(length, seed=seed) * np.float32(scale), gaussian(length, seed=1), hadamard


def test_groups_of_every_size():
    check_vectors(case(127), case(1), case(2), case(12))


def test_a_vector_without_the_transform_rounds_ties_away_from_zero():
    ties = np.array([127, 0.5, -0.5, 1.5, -2.5, 126.5, -126.5, 0.25, 64.5], np.float32)
    x = np.concatenate([ties, np.nextafter(ties, np.float32(0))])
    check_vectors((x, np.ones(len(x)), False))


def test_subnormal_vectors_keep_their_bits_and_are_clamped():
    coarse = np.array([190, -189, 1, 0], np.float32) * np.float32(2.0**-149)
    check_vectors(case(9, 1e-38), case(9, 1e-42), case(9, 1e-45), (coarse, np.ones(4), False))


def test_vectors_of_zeros_or_that_are_not_finite_give_zeros():
    ones = np.ones(4)
    check_vectors(
        ([1, np.nan, 2, 3], ones, False),
        ([3e38, 3e38, 1, 1], ones, True),
        ([1, -np.inf, 2, 3], ones, True),
        ([0, -0.0, 0, 0], ones, True),
        case(4),
    )


def test_mixed_operations_answer_in_order():
    random, commands, wanted = np.random.default_rng(0), [], {}
    for number, operation in enumerate(random.choice(list(FloatOperation), 150)):
        a, b = defined(operation, operands(random, 40))[:, :1]
        wanted[len(commands)] = expected(operation, a, b)[0]
        commands.append((FLOAT_UNIT, int(operation), a[0], b[0]))
        if number % 50 == 9:
            commands += rounding_commands(np.float32([-127, 5]), np.ones(2), False)
            wanted |= {len(commands) - 2: 0x3F800000, len(commands) - 1: 0x0581}
    results = execute(commands)
    assert {place: results[place] for place in wanted} == wanted


@pytest.mark.slow
def test_lengths_up_to_the_longest():
    random = np.random.default_rng(0)
    lengths = [MAX_COLUMNS, 172, 64, *random.integers(1, MAX_COLUMNS, 12)]
    check_vectors(
        *(
            case(n, 10 ** random.uniform(-44, 36), n % 5 != 0, seed)
            for seed, n in enumerate(lengths)
        )
    )
