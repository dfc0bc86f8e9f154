"""Ways to quantize one matrix, each with its size, its time and its kernel."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from timeit import repeat
from typing import Any

import gguf
import numpy as np

from piq_hw.families.architecture import TensorSpec
from piq_hw.quantizers.nearest import quantize
from piq_hw.reference.functions import Floats
from piq_hw.runtime.names import DEFAULT_BACKEND
from piq_hw.runtime.session import Product
from piq_hw.tensor import QuantizedTensor
from piq_hw.toolchain.ggml import GgmlProduct, quantize_rows

_TIMED_WEIGHTS = 1 << 21
_MOST_REPEATS = 64
_TRIES = 20


@dataclass(frozen=True)
class Rounded:
    floats: Floats
    """What its codes stand for."""
    bytes: int
    seconds: float
    """The CPU's, to quantize it."""
    time_product: Callable[[], float] | None
    """The seconds of one product with a vector. None where no kernel takes the matrix."""


Method = Callable[[TensorSpec, Floats], Rounded]


def piq(format: str, **options: Any) -> Method:
    """The options are those of `piq_hw.quantize`."""

    def method(spec: TensorSpec, weights: Floats) -> Rounded:
        began = time.process_time()
        tensor = quantize(weights, format, name=spec.name, threads=1, **options)
        return from_tensor(tensor, time.process_time() - began)

    return method


def from_tensor(tensor: QuantizedTensor, seconds: float) -> Rounded:
    def time_product() -> float:
        product, (x, repeats) = (
            Product(DEFAULT_BACKEND, tensor),
            _work(math.prod(tensor.shape), tensor.shape[1]),
        )
        return _least_seconds(partial(product, x, 1, repeats)) / repeats

    return Rounded(tensor.dequantize(), tensor.nbytes, seconds, time_product)


def k_quant(kind: str, before: float = 1.0, after: float = 1.0) -> Method:
    """llama.cpp's quantizer, between two factors. Blocks run on past the end of a short row."""
    chosen = gguf.GGMLQuantizationType[kind]
    block = gguf.GGML_QUANT_SIZES[chosen][0]
    quantize_rows(kind, np.ones((1, block), np.float32))  # Loading it is no matrix's time.

    def method(spec: TensorSpec, weights: Floats) -> Rounded:
        began = time.process_time()
        blocks = np.pad(weights.ravel() * before, (0, -weights.size % block)).reshape(-1, block)
        packed = quantize_rows(kind, blocks)
        seconds = time.process_time() - began
        floats = gguf.dequantize(packed, chosen).ravel()[: weights.size].reshape(weights.shape)
        floats *= after

        def time_product() -> float:
            x, repeats = _work(weights.size, weights.shape[1])
            with closing(GgmlProduct(kind, floats, x, repeats)) as product:
                return _least_seconds(partial(product, 1)) / repeats

        runs = weights.shape[1] % block == 0
        return Rounded(floats, packed.nbytes, seconds, time_product if runs else None)

    return method


def _work(weights: int, columns: int) -> tuple[Floats, int]:
    repeats = min(-(-_TIMED_WEIGHTS // weights), _MOST_REPEATS)
    return np.linspace(-1, 1, columns, dtype=np.float32), repeats


def _least_seconds(work: Callable[[], object]) -> float:
    return min(repeat(work, number=1, repeat=_TRIES))
