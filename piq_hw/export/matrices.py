"""A quantized matrix as a GGUF tensor."""

from dataclasses import dataclass
from typing import Any, Literal

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

from piq_hw.export.blocks import smallest_block_type
from piq_hw.formats.catalogue import BLOCK
from piq_hw.formats.chunks import in_threads, row_chunks
from piq_hw.formats.floats import finite_float32
from piq_hw.tensor import QuantizedTensor

Treatment = Literal["exact", "scales rounded", "transform undone", "no block type", "requantized"]


@dataclass(frozen=True)
class Encoded:
    type: Type
    data: NDArray[Any]
    """One row for each of the matrix."""
    treatment: Treatment


def encode_matrix(name: str, tensor: QuantizedTensor, requantize: bool = False) -> Encoded:
    """Keep the codes if a type can. Otherwise give floats, or with `requantize` Q8_0."""
    if not tensor.transform and (kept := _keep_codes(tensor)):
        return kept
    if requantize and tensor.shape[1] % gguf.GGML_QUANT_SIZES[Type.Q8_0][0] == 0:
        data, top = _multiplied_out(name, tensor, Type.Q8_0)
        if _fits_float16(top) and _fits_float16(top / 127):
            return Encoded(Type.Q8_0, data, "requantized")
    treatment: Treatment = "transform undone" if tensor.transform else "no block type"
    data, top = _multiplied_out(name, tensor, Type.F16)
    if _fits_float16(top):
        return Encoded(Type.F16, data, treatment)
    return Encoded(Type.F32, _multiplied_out(name, tensor, Type.F32)[0], treatment)


def _multiplied_out(name: str, tensor: QuantizedTensor, type: Type) -> tuple[NDArray[Any], Any]:
    """The weights in this type, and their largest size, which tells whether it holds them."""

    def encode(chunk: slice) -> tuple[NDArray[Any], np.float32]:
        weights = finite_float32(name, tensor.rows(chunk.start, chunk.stop).dequantize())
        with np.errstate(all="ignore"):  # A block too small for its scale is zero in any case.
            return gguf.quantize(weights, type), max(-weights.min(), weights.max())

    first, top = encode(slice(0, 1))
    data, chunks = np.empty((tensor.shape[0], first.size), first.dtype), row_chunks(*tensor.shape)
    for chunk, (rows, largest) in zip(chunks, in_threads(encode, chunks, None), strict=True):
        data[chunk], top = rows, max(top, largest)
    return data, top


def _keep_codes(tensor: QuantizedTensor) -> Encoded | None:
    format, columns = tensor.format, tensor.shape[1]
    # Mid-rise levels are odd integers under half the scale.
    doubling = 2 if format.mid_rise else 1
    integers = np.array([level * doubling for level in format.levels], np.int16)
    if not (choice := smallest_block_type(integers.tolist(), columns)):
        return None
    block, sign = choice
    wanted = np.ldexp(tensor.scales.astype(np.float64), tensor.exponent) * sign / doubling
    if not _fits_float16(np.abs(wanted).max()):
        return None
    scales = wanted.astype(np.float16)
    treatment: Treatment = "exact" if np.array_equal(scales, wanted) else "scales rounded"
    scales = scales.repeat(BLOCK // block.width, axis=1)[:, : columns // block.width]
    packed = []
    for chunk in row_chunks(*tensor.shape):
        places = tensor.rows(chunk.start, chunk.stop).codes.astype(np.int16) - format.code_min
        packed.append(block.pack((sign * integers)[places], scales[chunk]))
    return Encoded(block.type, np.concatenate(packed), treatment)


def _fits_float16(largest: float) -> bool:
    """Whether float16 rounds all numbers up to this one by less than a thousandth of it."""
    limits = np.finfo(np.float16)
    return bool(largest == 0 or float(limits.smallest_normal) / 2 <= largest <= float(limits.max))
