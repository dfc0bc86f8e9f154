"""Quantize a matrix without calibration: choose scales, then take the nearest codes."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from piq_hw.errors import InputError
from piq_hw.formats.catalogue import (
    BLOCK,
    DEFAULT_FORMAT,
    Format,
    block_count,
    check_shape,
    get_format,
)
from piq_hw.formats.chunks import for_each_chunk, row_range
from piq_hw.formats.floats import real_array
from piq_hw.formats.levels import codes_near
from piq_hw.formats.weights import Weights
from piq_hw.quantizers.rules import ScaleOptions, scale_rule
from piq_hw.quantizers.storage import store_scales
from piq_hw.reference.transform import InputTransform
from piq_hw.tensor import QuantizedTensor


def quantize(
    weights: ArrayLike,
    format: str | Format = DEFAULT_FORMAT,
    *,
    mid_rise: bool = False,
    alpha: ArrayLike | None = None,
    k: int | None = None,
    constant: str | None = None,
    search: bool = False,
    threads: int | None = None,
    name: str = "the matrix",
) -> QuantizedTensor:
    """Quantize floats [rows, columns].

    The piq formats search for each block's scale, and the ternary ones take the mean magnitude
    unless `search` is set. Any of `alpha`, `k` and `constant` selects the plain formula,
    scale = alpha x constant / k, where alpha is a number, one for each row, or the standard
    deviation of each "row" (the default) or of the "tensor". `name` is for errors.
    """
    array = real_array(name, weights)
    if array.ndim != 2:
        raise InputError(f"{name} has shape {array.shape}. Give a 2-D array, [rows, columns].")
    check_shape(name, *array.shape)
    source = Weights(name, array.shape, array.__getitem__)
    options = ScaleOptions(alpha, k, constant, search)
    return MatrixQuantizer(source, get_format(format, mid_rise), options).rows(threads=threads)


class MatrixQuantizer:
    """Quantizes ranges of one matrix's rows. It holds only a chunk of floats at a time."""

    def __init__(
        self,
        weights: Weights,
        format: Format,
        options: ScaleOptions,
        transform: InputTransform | None = None,
    ) -> None:
        """`weights` are already under the `transform`, if there is one."""
        self._weights, self._format, self._transform = weights, format, transform
        self._rule = scale_rule(weights, format, options)

    def rows(
        self, start: int = 0, stop: int | None = None, threads: int | None = None
    ) -> QuantizedTensor:
        weights, format = self._weights, self._format
        count, columns = (
            len(row_range(weights.name, weights.shape[0], start, stop)),
            weights.shape[1],
        )
        wanted = np.empty((count, block_count(columns)))
        codes = np.empty((count, columns), np.int8)

        def in_matrix(chunk: slice) -> slice:
            return slice(start + chunk.start, start + chunk.stop)

        def choose_scales(chunk: slice) -> None:
            wanted[chunk] = self._rule(in_matrix(chunk))

        def choose_codes(chunk: slice) -> None:
            floats = weights.read(in_matrix(chunk))
            codes[chunk] = nearest_codes(format, floats, scales[chunk], exponent)

        for_each_chunk(choose_scales, count, columns, threads)
        scales, exponent = store_scales(weights.name, format, wanted)
        for_each_chunk(choose_codes, count, columns, threads)
        codes.flags.writeable = False  # Or the tensor would copy them.
        return QuantizedTensor(format, codes, scales, exponent, self._transform)


def nearest_codes(
    format: Format, weights: NDArray[np.float32], scales: NDArray[np.float16], exponent: int
) -> NDArray[np.int8]:
    """The codes nearest to the weights under scales as they are stored; 0 where a scale is."""
    steps = scales.astype(np.float32).repeat(BLOCK, axis=1)[:, : weights.shape[1]]
    with np.errstate(all="ignore"):
        places = weights * np.float32(2.0**-exponent) / steps
    if not scales.all():
        places[steps == 0] = format.levels[-format.code_min]
    return codes_near(format, places)
