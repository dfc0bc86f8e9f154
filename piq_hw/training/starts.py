"""Where a matrix's latent weights and its scales start."""

from typing import Any

import numpy as np

from piq_hw.formats.catalogue import BLOCK, K_RANGE
from piq_hw.formats.levels import levels_of
from piq_hw.formats.weights import Weights
from piq_hw.quantizers.nearest import MatrixQuantizer
from piq_hw.quantizers.rules import ScaleOptions
from piq_hw.reference.functions import Floats
from piq_hw.tensor import QuantizedTensor
from piq_hw.training.settings import K

_LEAN = 0.45
"""How far towards the next level a latent weight may start, in steps."""


def near_own_codes(tensor: QuantizedTensor, floats: Floats) -> Floats:
    """Latent weights that round to the tensor's codes, and lean towards the float weights."""
    format, codes = tensor.format, tensor.codes
    steps = np.ldexp(tensor.scales.astype(np.float32), tensor.exponent).repeat(BLOCK, axis=1)
    steps = steps[:, : tensor.shape[1]]
    levels = levels_of(format, codes)
    with np.errstate(divide="ignore", invalid="ignore"):
        places = np.nan_to_num(tensor.transform.transform_weights(floats) / steps)
    lower, upper = (
        levels_of(format, (codes.astype(np.int16) + by).clip(format.code_min, format.code_max))
        for by in (-1, 1)
    )
    places = places.clip(levels + _LEAN * (lower - levels), levels + _LEAN * (upper - levels))
    # The estimator gives no gradient to a weight that rounding puts a hair past the last level.
    return np.asarray(places * (1 - 2.0**-10) * steps, np.float32)


def by_the_formula(
    name: str, tensor: QuantizedTensor, floats: Floats, k: K
) -> tuple[QuantizedTensor, Floats, int]:
    """The float weights under step = alpha x pi / k. `auto` takes the k with the least error."""
    latent = tensor.transform.transform_weights(floats)
    source = Weights(name, latent.shape, latent.__getitem__)

    def quantized(k: int) -> QuantizedTensor:
        return MatrixQuantizer(source, tensor.format, ScaleOptions(k=k), tensor.transform).rows()

    def error(k: int) -> Any:
        return np.square(quantized(k).dequantize() - floats, dtype=np.float64).sum()

    chosen = k if isinstance(k, int) else min(K_RANGE, key=error)
    return quantized(chosen), latent, chosen
