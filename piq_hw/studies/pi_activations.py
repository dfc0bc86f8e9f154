"""Activations on the pi grid, beside the usual scale by the peak, on a real model."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from piq_hw.formats.floats import round_half_away
from piq_hw.inference.arithmetic import FloatArithmetic, Tensor
from piq_hw.reference.functions import Floats
from piq_hw.studies._comparison import Comparison
from piq_hw.studies._study import Result, Settings

_BITS = (8, 4)
_K = 8


class _RoundedInputs(FloatArithmetic):
    def __init__(self, rounding: Callable[[Floats], Floats], head: Tensor) -> None:
        self._rounding, self._head = rounding, head

    def products(self, matrices: Sequence[Tensor], x: Floats) -> list[Floats]:
        return super().products(matrices, x if matrices[0] is self._head else self._rounding(x))


def run(settings: Settings) -> Result:
    comparison = Comparison(settings)
    head = comparison.model.weights(comparison.specs[-1].name)
    for bits in _BITS:
        for label, has, rounding in (
            ("pi", f"deviation x pi/{_K}", partial(by_deviation, unit=math.pi / _K)),
            ("22/7", f"deviation x (22/7)/{_K}", partial(by_deviation, unit=22 / 7 / _K)),
            ("peak", "largest magnitude on the last code", by_peak),
        ):
            arithmetic = _RoundedInputs(partial(rounding, bits=bits), head)
            comparison.add(f"{bits} bits, {label}", has, {"bits": bits}, {}, arithmetic)
    return comparison.result(
        "Only the inputs of the blocks' matrices are rounded, with one step for each vector and "
        "no transform. Devices round to 8 bits by the peak. No kernel takes the others, so there "
        "is no speed to give, and nothing is quantized ahead of time."
    )


def by_deviation(x: Floats, bits: int, unit: float) -> Floats:
    return _on_steps(x, x.std(axis=-1, keepdims=True) * unit, bits)


def by_peak(x: Floats, bits: int) -> Floats:
    return _on_steps(x, np.abs(x).max(axis=-1, keepdims=True) / (2 ** (bits - 1) - 1), bits)


def _on_steps(x: Floats, steps: Floats, bits: int) -> Floats:
    places, half = np.divide(x, steps, out=np.zeros_like(x), where=steps > 0), 1 << bits - 1
    rounded: Floats = round_half_away(places).clip(-half, half - 1) * steps
    return rounded
