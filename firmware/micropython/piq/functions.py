"""Sums, functions, norms and transforms of vectors, in the specified order of operations."""

import math

import micropython

from . import generated
from .float32 import (
    ADD,
    ALONG,
    FIXED,
    MULTIPLY,
    ONE_FACTOR,
    ONE_OF_BOTH,
    ONE_TERM,
    SUBTRACT,
    add,
    compute,
    constant,
    divide,
    largest,
    multiply,
    multiply_add,
    subtract,
    walk,
    zeros,
)
from .generated import ACTIVATION_MAX, HADAMARD_POINTS, SUM_LANES


def _constants(each: tuple) -> list:
    return [constant(bits) for bits in each]


_LOG2_E = constant(generated.LOG2_E), constant(generated.LOG2_E, True)
_SHIFT = constant(generated.ROUNDING_SHIFT)
_MINUS_LN2_HIGH = constant(generated.LN2_HIGH, True)
_MINUS_LN2_LOW = constant(generated.LN2_LOW, True)
_EXP_LIMIT = constant(generated.EXP_LIMIT)
_EXP = _constants(generated.EXP_COEFFICIENTS)
_GELU = _constants(generated.GELU_COEFFICIENTS)
_COSINE = _constants(generated.COSINE_COEFFICIENTS)
_SINE = _constants(generated.SINE_COEFFICIENTS)
_RADIANS = constant(generated.RADIANS_PER_PHASE)
_HADAMARD_NORMS = _constants(generated.HADAMARD_NORMS)
_ONE = constant(127 << 23)
_NO_LANES = zeros(SUM_LANES)

_INTO_LANES = walk(ALONG, (1, SUM_LANES), (1, SUM_LANES), ALONG)
_PAIRS = walk(ALONG, (2, 0), FIXED, (2, 0))
_PIECE = 256
"""Floats that the exponential takes at a time."""


def polynomial(out, coefficients: list, x, count: int) -> None:
    multiply_add(out, x, coefficients[-1], coefficients[-2], count, ONE_OF_BOTH)
    for index in range(len(coefficients) - 3, -1, -1):
        multiply_add(out, out, x, coefficients[index], count, ONE_TERM)


class Functions:
    """With scratch space for vectors of up to `longest` floats."""

    def __init__(self, longest: int) -> None:
        self._spare = zeros(longest)
        self._pieces = [zeros(_PIECE) for _ in range(3)]
        self._lanes = zeros(SUM_LANES)

    def sum(self, x, count: int, operations: int = ADD):
        """With MULTIPLY too, of the squares. It is the first float of the result."""
        lanes, rest = self._lanes, count % SUM_LANES
        lanes[:] = _NO_LANES
        compute(operations, count // SUM_LANES, SUM_LANES, lanes, x, x, lanes, _INTO_LANES)
        if rest:
            x = x[count - rest :]
            compute(operations, 1, rest, lanes, x, x, lanes, _INTO_LANES)
        half = SUM_LANES // 2
        while half:
            add(lanes, lanes, lanes[half:], half)
            half //= 2
        return lanes

    def exp(self, out, x, count: int, negated: bool = False) -> None:
        """Of x, or of -x."""
        shifted, power, rest = self._pieces
        while True:
            n = min(count, _PIECE)
            multiply_add(shifted, x, _LOG2_E[negated], _SHIFT, n, ONE_OF_BOTH)
            subtract(power, shifted, _SHIFT, n, ONE_TERM)
            joining = MULTIPLY | (SUBTRACT if negated else ADD)
            compute(joining, 1, n, rest, power, _MINUS_LN2_HIGH, x, ONE_FACTOR)
            multiply_add(rest, power, _MINUS_LN2_LOW, rest, n, ONE_FACTOR)
            polynomial(power, _EXP, rest, n)
            _finish_exp(n, x, out, power, shifted, _EXP_LIMIT, int(negated))
            count -= n
            if not count:
                return
            out, x = out[n:], x[n:]

    def activate(self, activation: int, x, count: int) -> None:
        if activation == generated.ACTIVATION_RELU2:
            _drop_negatives(x, count)
            multiply(x, x, x, count)
            return
        spare, argument = self._spare, x
        if activation == generated.ACTIVATION_GELU:
            multiply(spare, x, x, count)
            polynomial(spare, _GELU, spare, count)  # In place, as it has two coefficients.
            multiply(spare, x, spare, count)
            argument = spare
        self.exp(spare, argument, count, True)
        add(spare, spare, _ONE, count, ONE_TERM)
        divide(x, x, spare, count)

    def normalize(self, out, x, norm, epsilon: float, centred: bool) -> None:
        count = norm.columns
        if centred:
            mean = self.sum(x, count)
            mean[0] /= count
            subtract(out, x, mean, count, ONE_TERM)
            x = out
        factor = self.sum(x, count, MULTIPLY | ADD)
        factor[0] /= count
        factor[0] += epsilon
        invert_root(factor)
        multiply(out, x, factor, count, ONE_FACTOR)
        multiply_add(out, out, norm.values, norm.bias, count)

    def hadamard(self, x, count: int) -> None:
        """Each stage puts sums before differences, so that one call serves all groups of a size.

        That leaves the groups interleaved, which the norm's pass undoes.
        """
        points, stages = HADAMARD_POINTS, len(_HADAMARD_NORMS) - 1
        while count and stages:
            groups = count // points
            if groups:
                size, source, target = groups * points, x, self._spare
                if stages % 2 == 0:
                    target[:size] = x[:size]
                    source, target = target, source
                for _ in range(stages):
                    odd = source[1:]
                    add(target, source, odd, size // 2, _PAIRS)
                    subtract(target[size // 2 :], source, odd, size // 2, _PAIRS)
                    source, target = target, source
                apart, norm = walk((1, points), (groups, 1), FIXED, FIXED), _HADAMARD_NORMS[stages]
                compute(MULTIPLY, groups, points, x, source, norm, norm, apart)
                x, count = x[size:], count - size
            points, stages = points // 2, stages - 1

    def round(self, codes, step, x, count: int) -> None:
        """Writes a signed byte for each float, and their step."""
        step[0] = abs(x[largest(x, count, 0)]) / ACTIVATION_MAX
        if math.isinf(step[0]):
            step[0] = float("nan")
        # Under a step of zero or NaN, every quotient is one that gives the code 0.
        divide(self._spare, x, step, count, ONE_FACTOR)
        _nearest_codes(count, self._spare, codes, ACTIVATION_MAX)

    def turns(self, cosines, sines, phases: list) -> None:
        count, angles, squares = len(phases), self._spare, self._spare[len(phases) :]
        for i, phase in enumerate(phases):
            angles[i] = (phase + (1 << 29)) % (1 << 30) - (1 << 29)
        multiply(angles, angles, _RADIANS, count, ONE_FACTOR)
        multiply(squares, angles, angles, count)
        polynomial(cosines, _COSINE, squares, count)
        polynomial(sines, _SINE, squares, count)
        multiply(sines, angles, sines, count)
        for i, phase in enumerate(phases):
            for _ in range(phase + (1 << 29) >> 30 & 3):
                cosines[i], sines[i] = -sines[i], cosines[i]


def invert_root(x) -> None:
    """Of its first float."""
    x[0] = math.sqrt(x[0])
    divide(x, _ONE, x, 1)


@micropython.viper
def _finish_exp(i: int, x: ptr32, out: ptr32, near: ptr32, shifted: ptr32, limit: ptr32, flip: int):
    """Within the limit the result is normal, so 2^k is an addition to its exponent."""
    magnitude = (uint(1) << 31) - 1
    infinity = uint(255) << 23
    while i:
        i -= 1
        size = uint(x[i]) & magnitude
        if size <= uint(limit[0]):
            out[i] = (shifted[i] << 23) + near[i]
        elif size > infinity:
            out[i] = size
        elif x[i] >> 31 & 1 ^ flip:
            out[i] = 0
        else:
            out[i] = infinity


@micropython.viper
def _drop_negatives(x: ptr32, i: int):
    while i:
        i -= 1
        if uint(x[i]) - (uint(1) << 31) <= uint(255) << 23:
            x[i] = 0


@micropython.viper
def _nearest_codes(i: int, quotients: ptr32, codes: ptr8, most: int):
    """Ties go away from zero. What is not finite gives 0."""
    while i:
        i -= 1
        bits = quotients[i]
        exponent = bits >> 23 & 255
        code = 0
        if exponent > 125 and exponent < 255:
            code = most
            if exponent < 149:
                code = ((bits & 0x7FFFFF | 0x800000) >> 149 - exponent) + 1 >> 1
                if code > most:
                    code = most
        codes[i] = -code if bits >> 31 else code
