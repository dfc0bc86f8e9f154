"""A quantized matrix."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from piq_hw.errors import InputError, unknown_name
from piq_hw.formats.catalogue import BLOCK, EXPONENTS, Format, block_count, check_shape, get_format
from piq_hw.formats.chunks import for_each_chunk, row_chunks, row_range
from piq_hw.formats.floats import finite_float32, real_array
from piq_hw.formats.packing import check_packed, pack, unpack
from piq_hw.formats.scales import check_scales
from piq_hw.reference.activations import round_activations
from piq_hw.reference.product import exact_sums, scale_sums

BACKENDS = ("reference",)


class QuantizedTensor:
    """A matrix whose weights are (code + format.level_offset) x scale x 2^exponent.

    It holds its codes either one to a byte or packed, and makes the other form when asked.
    """

    format: Format
    shape: tuple[int, int]
    scales: NDArray[np.float16]
    """[rows, blocks]"""
    exponent: int
    _held: NDArray[np.int8] | NDArray[np.uint8]

    def __init__(
        self, format: str | Format, codes: ArrayLike, scales: ArrayLike, exponent: int = 0
    ) -> None:
        format, codes = get_format(format), np.asarray(codes)
        if codes.ndim != 2 or codes.dtype.kind not in "iu":
            raise InputError("codes must be integers of shape [rows, columns].")
        rows, columns = codes.shape
        self._describe("the tensor", format, (rows, columns), scales, exponent)
        if codes.min() < format.code_min or codes.max() > format.code_max:
            raise InputError(
                f"{format.name} has codes {format.code_min} to {format.code_max}, "
                f"but these run from {codes.min()} to {codes.max()}."
            )
        self._held = codes.astype(np.int8, copy=False)

    @classmethod
    def from_packed(
        cls,
        format: Format,
        packed: NDArray[np.uint8],
        columns: int,
        scales: ArrayLike,
        exponent: int = 0,
        name: str = "the tensor",
    ) -> Self:
        """A tensor over packed rows, which are used where they lie. `name` is for errors."""
        if packed.dtype != np.uint8 or packed.shape[1:] != (format.row_bytes(columns),):
            raise InputError(f"{name} needs rows of {format.row_bytes(columns)} packed bytes.")
        tensor = cls.__new__(cls)
        tensor._describe(name, format, (len(packed), columns), scales, exponent)
        check_packed(name, format, packed)
        tensor._held = packed
        return tensor

    def _describe(
        self, name: str, format: Format, shape: tuple[int, int], scales: ArrayLike, exponent: int
    ) -> None:
        check_shape(name, *shape)
        with np.errstate(over="ignore"):
            scales = np.asarray(scales, np.float16)
        if scales.shape != (needed := (shape[0], block_count(shape[1]))):
            raise InputError(f"{name} needs scales of shape {needed}, not {scales.shape}.")
        check_scales(name, scales)
        if exponent not in EXPONENTS:
            raise InputError(
                f"{name} has exponent {exponent}. It must be {EXPONENTS[0]} to {EXPONENTS[-1]}."
            )
        self.format, self.shape, self.scales, self.exponent = format, shape, scales, int(exponent)

    @property
    def codes(self) -> NDArray[np.int8]:
        """[rows, columns]. A packed tensor unpacks on each use, so keep the result."""
        return self._codes_of(slice(None))

    @property
    def packed(self) -> NDArray[np.uint8]:
        """[rows, format.row_bytes(columns)]"""
        if self._held.dtype == np.uint8:
            return self._held.view(np.uint8)
        return pack(self.format, self.codes)

    @property
    def nbytes(self) -> int:
        """Bytes of the packed codes and the scales."""
        return self.format.matrix_bytes(*self.shape)

    def rows(self, start: int = 0, stop: int | None = None) -> "QuantizedTensor":
        """A range of rows. Only these are unpacked."""
        chosen = row_range("the tensor", self.shape[0], start, stop)
        part = slice(chosen.start, chosen.stop)
        return QuantizedTensor(self.format, self._codes_of(part), self.scales[part], self.exponent)

    def dequantize(self) -> NDArray[np.float32]:
        weights = np.empty(self.shape, np.float32)
        for chunk in row_chunks(*self.shape):
            levels = self._codes_of(chunk) + np.float32(self.format.level_offset)
            scales = self.scales[chunk].astype(np.float32).repeat(BLOCK, axis=1)
            weights[chunk] = levels * scales[:, : self.shape[1]] * np.float32(2.0**self.exponent)
        return weights

    def matvec(
        self, x: ArrayLike, backend: str = "reference", threads: int = 1
    ) -> NDArray[np.float32]:
        """The specified product with x [columns]: the same bits at any number of threads."""
        if backend not in BACKENDS:
            raise unknown_name("back end", backend, BACKENDS)
        rows, columns = self.shape
        x = finite_float32("x", real_array("x", x))
        if x.shape != (columns,):
            raise InputError(f"x has shape {x.shape}. Give a vector of {columns} values.")
        activations, activation_scale = round_activations(x)
        sums = np.empty(rows)

        def multiply(chunk: slice) -> None:
            codes = self._codes_of(chunk)
            sums[chunk] = exact_sums(self.format, codes, self.scales[chunk], activations)

        for_each_chunk(multiply, rows, columns, threads)
        return scale_sums(sums, activation_scale, self.exponent)

    def _codes_of(self, rows: slice) -> NDArray[np.int8]:
        if self._held.dtype == np.int8:
            return self._held[rows].view(np.int8)
        return unpack(self.format, self._held[rows].view(np.uint8), self.shape[1])

    def __repr__(self) -> str:
        return f"<QuantizedTensor {self.format.name} {self.shape[0]}x{self.shape[1]}>"
