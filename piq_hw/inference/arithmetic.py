"""The operations of a forward pass: as devices do them, and quickly in plain float32."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from piq_hw.families.architecture import Activation
from piq_hw.formats.chunks import row_chunks
from piq_hw.reference import functions, layers
from piq_hw.reference.activations import round_activations
from piq_hw.reference.constants import GELU_COEFFICIENTS
from piq_hw.reference.functions import Floats
from piq_hw.tensor import QuantizedTensor

Tensor = QuantizedTensor | Floats

_TILE_POSITIONS = 128


class Arithmetic(Protocol):
    def products(self, matrices: Sequence[Tensor], x: Floats) -> list[Floats]:
        """Each matrix of one input times the vectors x [..., columns]."""

    def normalize(self, x: Floats, epsilon: float, centred: bool) -> Floats:
        """As `reference.layers.normalize`."""

    def attend(self, queries: Floats, keys: Floats, values: Floats) -> Floats:
        """As `reference.layers.attend`."""

    def activate(self, name: Activation, x: Floats) -> Floats:
        """The feed-forward's function of each element."""


class DeviceArithmetic:
    """The specified arithmetic, to the bit. Its matrices are quantized."""

    normalize = staticmethod(layers.normalize)
    attend = staticmethod(layers.attend)

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads

    def products(self, matrices: Sequence[Tensor], x: Floats) -> list[Floats]:
        quantized = [matrix for matrix in matrices if isinstance(matrix, QuantizedTensor)]
        transform = quantized[0].transform if len(quantized) == len(matrices) else None
        if transform is None or any(matrix.transform != transform for matrix in quantized):
            raise ValueError("the matrices of one input must be quantized, under one transform")
        activations, steps = round_activations(transform.apply(x))
        return [matrix.multiply(activations, steps, self._threads) for matrix in quantized]

    def activate(self, name: Activation, x: Floats) -> Floats:
        vectors = x.reshape(-1, x.shape[-1])
        result = np.empty_like(vectors)
        for chunk in row_chunks(*vectors.shape):
            result[chunk] = functions.ACTIVATIONS[name](vectors[chunk])
        return result.reshape(x.shape)


class FloatArithmetic:
    """float32 in whatever order BLAS likes. A quantized matrix is dequantized at each use."""

    def products(self, matrices: Sequence[Tensor], x: Floats) -> list[Floats]:
        vectors = x.reshape(-1, x.shape[-1])
        return [(vectors @ as_floats(matrix).T).reshape(*x.shape[:-1], -1) for matrix in matrices]

    def normalize(self, x: Floats, epsilon: float, centred: bool) -> Floats:
        if centred:
            x = x - x.mean(axis=-1, keepdims=True)
        result: Floats = x / np.sqrt(np.vecdot(x, x)[..., None] / x.shape[-1] + epsilon)
        return result

    def attend(self, queries: Floats, keys: Floats, values: Floats) -> Floats:
        batch, _, count, width = queries.shape
        kv_heads, positions = keys.shape[1:3]
        grouped = (queries * np.float32(width**-0.5)).reshape(batch, kv_heads, -1, count, width)
        result = np.empty(grouped.shape, np.float32)
        for start in range(0, count, _TILE_POSITIONS):
            stop = min(start + _TILE_POSITIONS, count)
            seen = positions - count + stop
            mask = np.triu(np.full((stop - start,) * 2, -np.inf, np.float32), 1)
            for some in row_chunks(batch, queries.shape[1] * (stop - start) * seen):
                tile = grouped[some, :, :, start:stop]
                scores = tile.reshape(len(tile), kv_heads, -1, width) @ keys[some, :, :seen].mT
                scores.reshape(*tile.shape[:-1], seen)[..., start - stop :] += mask
                scores -= scores.max(axis=-1, keepdims=True)
                shares = np.exp(scores, out=scores)
                mixed = shares @ values[some, :, :seen] / shares.sum(axis=-1, keepdims=True)
                result[some, :, :, start:stop] = mixed.reshape(tile.shape)
        return result.reshape(queries.shape)

    def activate(self, name: Activation, x: Floats) -> Floats:
        if name == "relu2":
            return functions.relu2(x)
        result = -x
        if name == "gelu":
            result *= functions.polynomial(GELU_COEFFICIENTS, x * x)
        np.exp(result, out=result)
        result += 1
        return np.divide(x, result, out=result)


def as_floats(tensor: Tensor) -> Floats:
    return tensor.dequantize() if isinstance(tensor, QuantizedTensor) else tensor


DEVICE: Arithmetic = DeviceArithmetic()
FLOAT: Arithmetic = FloatArithmetic()
