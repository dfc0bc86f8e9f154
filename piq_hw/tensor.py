"""A quantized matrix."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from piq_hw.errors import InputError
from piq_hw.formats.catalogue import BLOCK, EXPONENTS, Format, block_count, check_shape, get_format
from piq_hw.formats.chunks import for_each_chunk, row_chunks, row_range
from piq_hw.formats.floats import finite_float32, real_array
from piq_hw.formats.levels import levels_of
from piq_hw.formats.packing import check_packed, pack, unpack
from piq_hw.formats.scales import check_scales
from piq_hw.reference.activations import round_activations
from piq_hw.reference.product import exact_sums, scale_sums
from piq_hw.reference.transform import InputTransform
from piq_hw.runtime.names import DEFAULT_BACKEND, MICROPYTHON, REFERENCE, RTL, RV32, split_backend

if TYPE_CHECKING:
    from piq_hw.runtime.micropython import MicroPythonProduct
    from piq_hw.runtime.rv32.product import Rv32Product
    from piq_hw.runtime.session import Product


class QuantizedTensor:
    """A matrix whose weights are their code's level x scale x 2^exponent.

    With a transform, those weights multiply the transformed input.
    It holds its codes either one to a byte or packed, and makes the other form when asked.
    """

    format: Format
    shape: tuple[int, int]
    scales: NDArray[np.float16]
    """[rows, blocks]"""
    exponent: int
    transform: InputTransform
    """False if it does nothing."""
    _held: NDArray[np.int8] | NDArray[np.uint8]
    _products: "dict[str, Product | MicroPythonProduct | Rv32Product]"

    def __init__(
        self,
        format: str | Format,
        codes: ArrayLike,
        scales: ArrayLike,
        exponent: int = 0,
        transform: InputTransform | None = None,
    ) -> None:
        format, codes = get_format(format), np.asarray(codes)
        if codes.ndim != 2 or codes.dtype.kind not in "iu":
            raise InputError("codes must be integers of shape [rows, columns].")
        rows, columns = codes.shape
        self._describe("the tensor", format, (rows, columns), scales, exponent, transform)
        if codes.min() < format.code_min or codes.max() > format.code_max:
            raise InputError(
                f"{format.name} has codes {format.code_min} to {format.code_max}, "
                f"but these run from {codes.min()} to {codes.max()}."
            )
        self._held = _read_only(codes.astype(np.int8, copy=False))

    @classmethod
    def from_packed(
        cls,
        format: Format,
        packed: NDArray[np.uint8],
        columns: int,
        scales: ArrayLike,
        exponent: int = 0,
        name: str = "the tensor",
        transform: InputTransform | None = None,
    ) -> Self:
        """A tensor over packed rows, which are used where they lie. `name` is for errors."""
        if packed.dtype != np.uint8 or packed.shape[1:] != (format.row_bytes(columns),):
            raise InputError(f"{name} needs rows of {format.row_bytes(columns)} packed bytes.")
        tensor = cls.__new__(cls)
        tensor._describe(name, format, (len(packed), columns), scales, exponent, transform)
        check_packed(name, format, packed)
        tensor._held = _read_only(packed)
        return tensor

    def _describe(
        self,
        name: str,
        format: Format,
        shape: tuple[int, int],
        scales: ArrayLike,
        exponent: int,
        transform: InputTransform | None,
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
        self.transform = transform or InputTransform()
        if (gain := self.transform.gain) is not None and len(gain) != shape[1]:
            raise InputError(f"{name} needs {shape[1]} gains, not {len(gain)}.")
        self.format, self.shape, self.exponent = format, shape, int(exponent)
        self.scales, self._products = _read_only(scales), {}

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
        return self._part(slice(chosen.start, chosen.stop))

    def look_up(self, rows: NDArray[np.integer]) -> NDArray[np.float32]:
        """Rows [...] of `dequantize()`, as [..., columns]: the specified embedding."""
        return self._part(rows.ravel()).dequantize().reshape(*rows.shape, -1)

    def dequantize(self) -> NDArray[np.float32]:
        """The weights that multiply the plain input: any transform is undone."""
        weights = np.empty(self.shape, np.float32)
        for chunk in row_chunks(*self.shape):
            scales = self.scales[chunk].astype(np.float32).repeat(BLOCK, axis=1)
            stored = levels_of(self.format, self._codes_of(chunk)) * scales[:, : self.shape[1]]
            weights[chunk] = self.transform.restore_weights(stored * np.float32(2.0**self.exponent))
        return weights

    def matvec(
        self, x: ArrayLike, backend: str = DEFAULT_BACKEND, threads: int = 1
    ) -> NDArray[np.float32]:
        """The specified product with x [columns]: the same bits on every back end.

        A compiled back end lays the matrix out at its first product, and keeps that copy.
        """
        columns = self.shape[1]
        x = finite_float32("x", real_array("x", x))
        if x.shape != (columns,):
            raise InputError(f"x has shape {x.shape}. Give a vector of {columns} values.")
        if split_backend(backend)[0] == REFERENCE:
            return self.multiply(*round_activations(self.transform.apply(x)), threads)
        if backend not in self._products:
            self._products[backend] = self._open_product(backend)
        return self._products[backend](x, threads)

    def _open_product(self, backend: str) -> "Product | MicroPythonProduct | Rv32Product":
        name, _ = split_backend(backend)
        if name == RV32:
            from piq_hw.runtime.rv32.product import Rv32Product

            return Rv32Product(self)
        if name == MICROPYTHON:
            from piq_hw.runtime.micropython import MicroPythonProduct

            return MicroPythonProduct(self)
        if name == RTL:
            from piq_hw.fpga.backend import RtlProduct

            return RtlProduct(backend, self, self.codes)
        from piq_hw.runtime.session import Product

        return Product(backend, self)

    def multiply(
        self, activations: NDArray[np.int8], steps: NDArray[np.float32], threads: int = 1
    ) -> NDArray[np.float32]:
        """The product with vectors [..., columns] that are already transformed and rounded."""
        rows, columns = self.shape
        products = np.empty((*steps.shape, rows), np.float32)

        def fill(chunk: slice) -> None:
            codes = self._codes_of(chunk)
            sums = exact_sums(self.format, codes, self.scales[chunk], activations)
            products[..., chunk] = scale_sums(sums, steps, self.exponent)

        for_each_chunk(fill, rows, columns, threads)
        return products

    def _part(self, rows: slice | NDArray[np.integer]) -> "QuantizedTensor":
        codes, scales = self._codes_of(rows), self.scales[rows]
        return QuantizedTensor(self.format, codes, scales, self.exponent, self.transform)

    def _codes_of(self, rows: slice | NDArray[np.integer]) -> NDArray[np.int8]:
        if self._held.dtype == np.int8:
            return self._held[rows].view(np.int8)
        return unpack(self.format, self._held[rows].view(np.uint8), self.shape[1])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_products": {}}

    def __repr__(self) -> str:
        return f"<QuantizedTensor {self.format.name} {self.shape[0]}x{self.shape[1]}>"


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Back ends keep their own layouts, which a later change to the array would leave behind."""
    if array.flags.writeable:
        array = array.copy()
        array.flags.writeable = False
    return array
