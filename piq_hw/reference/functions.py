"""Sums and functions of float32, from + - x / alone, so that every machine gets the same bits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from piq_hw.reference import constants

Floats = NDArray[np.float32]

_FRACTION_BITS = 23
_EXPONENT_BIAS = 127


def lane_sum(x: Floats) -> Floats:
    """[..., n] to [..., 1]: interleaved partial sums, then folded in halves."""
    width = constants.SUM_LANES
    lanes = np.zeros((*x.shape[:-1], width), np.float32)
    for start in range(0, x.shape[-1], width):
        part = x[..., start : start + width]
        lanes[..., : part.shape[-1]] += part
    while width := width // 2:
        lanes = lanes[..., :width] + lanes[..., width:]
    return lanes


def polynomial(coefficients: Sequence[float], x: Floats) -> Floats:
    """By Horner's rule."""
    result = np.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result *= x
        result += np.float32(coefficient)
    return result


def exp(x: Floats) -> Floats:
    limit, shift = np.float32(constants.EXP_LIMIT), np.float32(constants.ROUNDING_SHIFT)
    inside = x.clip(-limit, limit)
    shifted = inside * np.float32(constants.LOG2_E) + shift
    power = shifted - shift
    rest = inside - power * np.float32(constants.LN2_HIGH) - power * np.float32(constants.LN2_LOW)
    result = polynomial(constants.EXP_COEFFICIENTS, rest)
    result *= ((shifted.view(np.int32) + _EXPONENT_BIAS) << _FRACTION_BITS).view(np.float32)
    np.putmask(result, x < -limit, 0)
    np.putmask(result, x > limit, np.inf)
    return result


def silu(x: Floats) -> Floats:
    return x / (exp(-x) + np.float32(1))


def gelu(x: Floats) -> Floats:
    """The tanh form, since (1 + tanh(u)) / 2 is the logistic function of 2u."""
    return x / (exp(-(x * polynomial(constants.GELU_COEFFICIENTS, x * x))) + np.float32(1))


def relu2(x: Floats) -> Floats:
    return np.where(x < 0, np.float32(0), x * x)


ACTIVATIONS = {"silu": silu, "gelu": gelu, "relu2": relu2}


def cosine_and_sine(phases: NDArray[np.uint32]) -> tuple[Floats, Floats]:
    """Of angles in 2^-32 of a turn."""
    quarter_bits = constants.PHASE_BITS - 2
    quarters = (phases + (1 << quarter_bits - 1)) >> quarter_bits
    offsets = (phases - (quarters << quarter_bits)).astype(np.int32)
    radians = offsets.astype(np.float32) * np.float32(constants.RADIANS_PER_PHASE)
    squares = radians * radians
    cosine = polynomial(constants.COSINE_COEFFICIENTS, squares)
    sine = radians * polynomial(constants.SINE_COEFFICIENTS, squares)
    return (
        np.choose(quarters, (cosine, -sine, -cosine, sine)),
        np.choose(quarters, (sine, cosine, -sine, -cosine)),
    )
