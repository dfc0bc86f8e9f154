"""The error of each layer by itself: each gets the float model's input."""

from dataclasses import dataclass, replace
from functools import cache
from typing import cast

import numpy as np

from piq_hw.evaluation.chunks import scored_positions
from piq_hw.evaluation.distortion import Distortion, energy, fit_channels, relative_error
from piq_hw.evaluation.scoring import Progress, log_softmax
from piq_hw.families.registry import tensor_specs
from piq_hw.formats.chunks import row_chunks
from piq_hw.inference.arithmetic import as_floats
from piq_hw.inference.transformer import Tokens, Transformer
from piq_hw.reference.functions import Floats
from piq_hw.tensor import QuantizedTensor


@dataclass(frozen=True)
class MatrixError:
    name: str
    error: float
    """The norm of the weights' error over that of the weights."""
    spectral_distortion_db: float | None
    phase_error: float
    """In radians."""


@dataclass(frozen=True)
class LayerError(MatrixError):
    """The inherited figures are over all its matrices."""

    output_error: float
    """Relative, in what a block adds to its input, or in the head's logits about their mean."""
    attention_error: float | None
    """The mean L1 distance between a query's attention shares, 0 to 2."""
    matrices: list[MatrixError]


def compare_layers(
    original: Transformer, quantized: Transformer, tokens: Tokens, progress: Progress
) -> list[LayerError]:
    """Each block and then the head, on one chunk of tokens."""
    layers, specs = original.architecture.layers, tensor_specs(original.architecture)
    scored = scored_positions(len(tokens))
    x, table = original.embed(tokens[None]), []
    for layer in range(layers):
        progress("comparing layers", layer, layers + 1)
        name = f"layers.{layer}"
        model = replace(original, weights=cache(original.weights))
        own = [spec for spec in specs if spec.name.startswith(f"{name}.")]
        # Changed norms show that gains were folded into this block's rows and columns.
        folded = any(
            (as_floats(model.weights(spec.name)) != as_floats(quantized.weights(spec.name))).any()
            for spec in own
            if spec.role == "array" and not spec.name.endswith(".bias")  # Calibration moves those.
        )
        matrices = {
            spec.name: _distortion(model, quantized, spec.name, folded)
            for spec in own
            if spec.role == "block"
        }
        attention = _attention_error(model.heads(layer, x), quantized.heads(layer, x), scored)
        after = model.block(layer, x)
        output = _output_error((after - x)[0, scored], (quantized.block(layer, x) - x)[0, scored])
        table.append(_layer_error(name, matrices, output, attention))
        x = after
    progress("comparing layers", layers, layers + 1)
    head = specs[-1].name
    expected, found = (model.head(x[0, scored]) for model in (original, quantized))
    for logits in (expected, found):
        logits -= logits.mean(axis=-1, keepdims=True)
    matrices = {head: _distortion(original, quantized, head, folded=False)}
    return [*table, _layer_error("head", matrices, _output_error(expected, found), None)]


def _distortion(
    original: Transformer, quantized: Transformer, name: str, folded: bool
) -> Distortion:
    expected = as_floats(original.weights(name))
    tensor = cast(QuantizedTensor, quantized.weights(name))
    if folded:
        return Distortion.between(expected, fit_channels(expected, tensor.dequantize()))
    parts = (
        Distortion.between(expected[rows], tensor.rows(rows.start, rows.stop).dequantize())
        for rows in row_chunks(*tensor.shape)
    )
    return sum(parts, Distortion())


def _output_error(expected: Floats, found: Floats) -> float:
    chunks = row_chunks(*expected.shape)
    return relative_error(
        sum(energy(found[rows] - expected[rows]) for rows in chunks),
        sum(energy(expected[rows]) for rows in chunks),
    )


def _attention_error(
    expected: tuple[Floats, ...], found: tuple[Floats, ...], scored: slice
) -> float:
    heads, positions, width = expected[0].shape[1:]
    group = heads // expected[1].shape[1]
    visible = np.arange(positions) <= np.arange(positions)[scored, None]

    def shares(queries: Floats, keys: Floats, head: int) -> Floats:
        scores = queries[0, head, scored] @ keys[0, head // group].T * width**-0.5
        return np.exp(log_softmax(np.where(visible, scores, -np.inf)))

    distances = [
        np.abs(shares(expected[0], expected[1], head) - shares(found[0], found[1], head)).sum(-1)
        for head in range(heads)
    ]
    return float(np.mean(distances))


def _layer_error(
    name: str, matrices: dict[str, Distortion], output: float, attention: float | None
) -> LayerError:
    def figures(part: Distortion) -> tuple[float, float | None, float]:
        return part.error, part.spectral_distortion_db, part.phase_error

    each = [MatrixError(matrix, *figures(part)) for matrix, part in matrices.items()]
    return LayerError(name, *figures(sum(matrices.values(), Distortion())), output, attention, each)
