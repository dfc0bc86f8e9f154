"""The product of a quantized matrix and a vector."""

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.catalogue import BLOCK, Format
from piq_hw.formats.chunks import row_chunks


def exact_sums(
    format: Format,
    codes: NDArray[np.int8],
    scales: NDArray[np.float16],
    activations: NDArray[np.int8],
) -> NDArray[np.float64]:
    """Each row's sum over blocks of dot product x scale, without the tensor's exponent.

    Nothing rounds, in any order of summation: a block's dot product has at most 23 bits, which
    float32 holds, and a row's sum at most 53 if its scales keep their span.
    """
    rows, columns = codes.shape
    inputs = activations.astype(np.float32)
    sums = np.zeros(rows)
    for chunk in row_chunks(rows, min(columns, BLOCK)):
        for index, start in enumerate(range(0, columns, BLOCK)):
            block = slice(start, start + BLOCK)
            dots = np.vecdot(codes[chunk, block].astype(np.float32), inputs[block])
            dots += format.level_offset * inputs[block].sum()
            sums[chunk] += dots * scales[chunk, index].astype(np.float64)
    return sums


def scale_sums(
    sums: NDArray[np.float64], activation_scale: np.float32, exponent: int
) -> NDArray[np.float32]:
    """Round exact sums to float32, then apply the activations' scale and the tensor's exponent."""
    with np.errstate(over="ignore"):
        return sums.astype(np.float32) * activation_scale * np.float32(2.0**exponent)
