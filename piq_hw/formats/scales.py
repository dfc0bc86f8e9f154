"""The span that the float16 scales of a row must keep, so that the row's sum is exact."""

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import InputError
from piq_hw.formats.catalogue import SCALE_SPAN

_FRACTION_BITS = 10


def fit_span(scales: NDArray[np.float16]) -> NDArray[np.float16]:
    """Raise each non-zero scale below its row's span to the span's least value, with its sign."""
    least = _least_in_span(scales)
    return np.where((scales != 0) & (np.abs(scales) < least), np.copysign(least, scales), scales)


def check_scales(name: str, scales: NDArray[np.float16]) -> None:
    """Refuse scales [rows, blocks] that are not finite, or that leave their row's span."""
    if not np.isfinite(scales).all():
        raise InputError(f"{name} has a scale that is not finite. Quantize it again.")
    outside = (fit_span(scales) != scales).any(axis=1)
    if outside.any():
        raise InputError(
            f"{name}: the scales of row {outside.argmax()} cover more than {SCALE_SPAN} "
            "binary orders, so its sum would not be exact. Quantize it again."
        )


def _least_in_span(scales: NDArray[np.float16]) -> NDArray[np.float16]:
    top = np.abs(scales).view(np.uint16).max(axis=-1, keepdims=True) >> _FRACTION_BITS
    bottom = top.astype(np.int32) - (SCALE_SPAN - 1)
    # Subnormals have the unit of exponent field 1, so a span that reaches it holds them all.
    least: NDArray[np.float16] = (
        np.where(bottom > 1, bottom << _FRACTION_BITS, 0).astype(np.uint16).view(np.float16)
    )
    return least
