"""The calibration tokens on their way through the float model and the quantized one.

Both advance half a block at a time. Each matrix is calibrated on the inputs that the layers
already quantized give it, towards the outputs that the float model has there.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from piq_hw.calibration.moments import token_means, token_sums
from piq_hw.families.architecture import Architecture
from piq_hw.formats.chunks import in_threads
from piq_hw.formats.weights import Weights
from piq_hw.inference.arithmetic import as_floats
from piq_hw.inference.transformer import Transformer
from piq_hw.quantizers.groups import GroupQuantizer, Tensors
from piq_hw.quantizers.plan import Group
from piq_hw.quantizers.statistics import Drift, Floats, InputStatistics

Step = Callable[[Transformer, Floats], Floats]
"""Half a block, or the head."""

_Result = TypeVar("_Result")

_TOKENS_AT_ONCE = 2048


class Streams:
    def __init__(
        self,
        architecture: Architecture,
        quantizer: GroupQuantizer,
        tokens: NDArray[np.integer],
        samples: int,
    ) -> None:
        """`tokens` is [sequences, positions], and `samples` as in `InputStatistics`."""
        self._architecture, self._quantizer, self._samples = architecture, quantizer, samples
        self._weights: Mapping[str, Weights] = quantizer.weights
        model, step = self._model({}), max(1, _TOKENS_AT_ONCE // tokens.shape[1])
        self._float = [model.embed(tokens[at : at + step]) for at in range(0, len(tokens), step)]
        self._quantized = [state.copy() for state in self._float]

    def quantize_half(self, step: Step, first: Group, last: Group) -> Tensors:
        """Quantize the matrices that read the stream, then the one that adds to it."""
        tensors = self._quantizer.quantize(first, self._advance_float(step, first))
        (name,) = last.names
        model = self._model(tensors)
        inputs = list(self._each(lambda at: _input_of(name, step, model, self._quantized[at])))
        tensors |= self._quantizer.quantize(last, self._writer_statistics(name, inputs))
        model = self._model(tensors)
        matrix, bias = as_floats(model.weights(name)), self._bias(model, name)

        def advance(at: int) -> None:
            self._quantized[at] += (inputs[at] @ matrix.T + bias).reshape(self._float[at].shape)

        list(self._each(advance))
        return tensors

    def quantize_head(self, group: Group) -> Tensors:
        """Its weights are not shifted, as they may be the embedding too."""
        (name,), model = group.names, self._model({})

        def measure(at: int) -> list[Floats]:
            return token_sums(_input_of(name, Transformer.head, model, self._quantized[at]))

        mean, moments = token_means(name, self._each(measure))
        return self._quantizer.quantize(group, InputStatistics(mean, moments, self._samples))

    def _advance_float(self, step: Step, group: Group) -> InputStatistics:
        """Take the float stream through a half, and compare the two streams at its first input."""
        name, model = group.names[0], self._model({})

        def measure(at: int) -> list[Floats]:
            seen: dict[str, Floats] = {}
            watched = replace(model, watch=lambda names, x: seen.update({names[0]: x}))
            self._float[at] = step(watched, self._float[at])
            inputs = _input_of(name, step, model, self._quantized[at])
            return token_sums(inputs, seen[name].reshape(inputs.shape) - inputs)

        mean, moments, miss, overlaps = token_means(name, self._each(measure))
        matrices = {name: as_floats(model.weights(name)) for name in group.names}
        drifts = {name: Drift(w @ miss, w @ overlaps) for name, w in matrices.items()}
        return InputStatistics(mean, moments, self._samples, drifts)

    def _writer_statistics(self, name: str, inputs: list[Floats]) -> InputStatistics:
        """The matrix is to close the whole gap between the streams, not only its own part."""
        model = self._model({})
        matrix, bias = as_floats(model.weights(name)), self._bias(model, name)

        def measure(at: int) -> list[Floats]:
            goal = self._float[at].reshape(len(inputs[at]), -1)
            gap = goal - self._quantized[at].reshape(goal.shape) - bias
            # Every reader normalizes the stream, so an error counts against the token's size.
            sizes = np.vecdot(goal, goal) / goal.shape[1] + self._architecture.norm_epsilon
            return token_sums(inputs[at], gap, 1 / sizes)

        mean, moments, gap, overlaps = token_means(name, self._each(measure))
        drift = Drift(gap - matrix @ mean, overlaps - matrix @ moments)
        return InputStatistics(mean, moments, self._samples, {name: drift})

    def _each(self, work: Callable[[int], _Result]) -> Iterable[_Result]:
        quiet = np.errstate(over="ignore", invalid="ignore")(work)
        return in_threads(quiet, range(len(self._float)), self._quantizer.threads)

    def _model(self, quantized: Tensors) -> Transformer:
        """It keeps the tensors that it has used for as long as it lives."""

        @cache
        def tensor(name: str) -> Floats:
            return as_floats(quantized[name]) if name in quantized else self._weights[name].read()

        return Transformer(self._architecture, tensor)

    def _bias(self, model: Transformer, name: str) -> Floats | float:
        return as_floats(model.weights(f"{name}.bias")) if f"{name}.bias" in self._weights else 0.0


class _Reached(Exception):
    """Ends a step early, with the input that was looked for."""


def _input_of(name: str, step: Step, model: Transformer, state: Floats) -> Floats:
    """[tokens, columns]"""

    def watch(names: tuple[str, ...], x: Floats) -> None:
        if name in names:
            raise _Reached(x.reshape(-1, x.shape[-1]))

    try:
        step(replace(model, watch=watch), state)
    except _Reached as reached:
        inputs: Floats = reached.args[0]
        return inputs
    raise ValueError(f"the step never multiplies {name}")
