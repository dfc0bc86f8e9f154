"""The span that the float16 scales of a row must keep, so that the row's sum is exact."""

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import InputError
from piq_hw.formats.catalogue import SCALE_SPAN

_FRACTION_BITS = 10
_SIZE_MASK, _INFINITY = 0x7FFF, 0x7C00


def fit_span(scales: NDArray[np.float16]) -> NDArray[np.float16]:
    """Raise each non-zero scale below its row's span to the span's least value, with its sign."""
    top = np.abs(scales).view(np.uint16).max(axis=-1, keepdims=True)
    least = _least_in_span(top).view(np.float16)
    return np.where((scales != 0) & (np.abs(scales) < least), np.copysign(least, scales), scales)


def check_scales(name: str, scales: NDArray[np.float16]) -> None:
    """Refuse scales [rows, blocks] that are not finite, or that leave their row's span."""
    # As integers, sizes keep their order and compare many times faster. A block is a row here.
    sizes = np.bitwise_and(scales.view(np.uint16).T, _SIZE_MASK, order="C")
    top = sizes.max(axis=0)
    if top.max() >= _INFINITY:
        raise InputError(f"{name} has a scale that is not finite. Quantize it again.")
    outside = ((sizes != 0) & (sizes < _least_in_span(top))).any(axis=0)
    if outside.any():
        raise InputError(
            f"{name}: the scales of row {outside.argmax()} cover more than {SCALE_SPAN} "
            "binary orders, so its sum would not be exact. Quantize it again."
        )


def _least_in_span(top: NDArray[np.uint16]) -> NDArray[np.uint16]:
    """From the bits of each row's largest size, those of the least."""
    bottom = (top >> _FRACTION_BITS).astype(np.int32) - (SCALE_SPAN - 1)
    # Subnormals have the unit of exponent field 1, so a span that reaches it holds them all.
    return np.where(bottom > 1, bottom << _FRACTION_BITS, 0).astype(np.uint16)
