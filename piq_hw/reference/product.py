"""The product of a quantized matrix and a vector."""

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.catalogue import BLOCK, Format
from piq_hw.formats.chunks import row_chunks
from piq_hw.formats.levels import levels_of


def exact_sums(
    format: Format,
    codes: NDArray[np.int8],
    scales: NDArray[np.float16],
    activations: NDArray[np.int8],
) -> NDArray[np.float64]:
    """Each row's sum over blocks of dot product x scale, without the tensor's exponent.

    Activations [..., columns] give sums [..., rows].
    Nothing rounds, in any order of summation: a block's dot product has at most 23 bits, which
    float32 holds, and a row's sum at most 53 if its scales keep their span.
    """
    rows, columns = codes.shape
    inputs = activations.reshape(-1, columns).astype(np.float32)
    sums = np.zeros((len(inputs), rows))
    for chunk in row_chunks(rows, max(min(columns, BLOCK), len(inputs))):
        for index, start in enumerate(range(0, columns, BLOCK)):
            block = slice(start, start + BLOCK)
            dots = inputs[:, block] @ levels_of(format, codes[chunk, block]).T
            sums[:, chunk] += dots * scales[chunk, index].astype(np.float64)
    return sums.reshape(*activations.shape[:-1], rows)


def scale_sums(
    sums: NDArray[np.float64], steps: NDArray[np.float32] | np.float32, exponent: int
) -> NDArray[np.float32]:
    """Round exact sums to float32, then apply the activations' steps and the tensor's exponent."""
    with np.errstate(over="ignore"):
        return sums.astype(np.float32) * np.expand_dims(steps, -1) * np.float32(2.0**exponent)
