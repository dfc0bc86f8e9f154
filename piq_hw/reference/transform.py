"""What happens to a matrix's input before it is rounded: a gain, then a Hadamard transform.

With G the gains and H the transform, which is its own inverse, W x = (W G^-1 H)(H G x). A tensor
stores the first factor, and `apply` makes the second.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from piq_hw.errors import InputError
from piq_hw.formats.chunks import row_chunks
from piq_hw.reference.constants import HADAMARD_NORMS, HADAMARD_POINTS


class InputTransform:
    """Its methods take float32 [..., columns], and treat each vector apart."""

    gain: NDArray[np.float16] | None
    """[columns], of either sign and never zero."""
    hadamard: bool

    def __init__(
        self, gain: ArrayLike | None = None, hadamard: bool = False, name: str = "the transform"
    ) -> None:
        self.gain, self.hadamard = None, hadamard
        if gain is not None:
            with np.errstate(over="ignore"):
                self.gain = np.asarray(gain, np.float16)
            if self.gain.ndim != 1 or not (np.isfinite(self.gain) & (self.gain != 0)).all():
                raise InputError(
                    f"{name} needs a vector of gains that are finite and not zero in float16."
                )

    def apply(self, x: NDArray[np.float32]) -> NDArray[np.float32]:
        """Activations, as the stored matrix takes them."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self._mixed(x if self.gain is None else x * self.gain.astype(np.float32))

    def transform_weights(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """Rows of a model's matrix, as they are to be quantized."""
        if self.gain is not None:
            weights = np.divide(weights, self.gain, dtype=np.float32)
        return self._mixed(weights)

    def restore_weights(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """The inverse of `transform_weights`."""
        with np.errstate(over="ignore", invalid="ignore"):
            mixed = self._mixed(weights)
            return mixed if self.gain is None else mixed * self.gain.astype(np.float32)

    def _mixed(self, x: NDArray[np.float32]) -> NDArray[np.float32]:
        return hadamard(x) if self.hadamard else x

    def __bool__(self) -> bool:
        """Whether it does anything."""
        return self.hadamard or self.gain is not None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, InputTransform) or self.hadamard != other.hadamard:
            return False
        if self.gain is None or other.gain is None:
            return self.gain is other.gain
        return np.array_equal(self.gain, other.gain)

    def __repr__(self) -> str:
        return f"<InputTransform gain={self.gain is not None} hadamard={self.hadamard}>"


def hadamard(x: NDArray[np.float32]) -> NDArray[np.float32]:
    """The orthonormal block Hadamard transform along the last axis."""
    vectors = x.reshape(-1, x.shape[-1])
    result = np.empty(vectors.shape, np.float32)
    for chunk in row_chunks(*vectors.shape):
        for columns, points in hadamard_spans(vectors.shape[1]):
            span = vectors[chunk, columns]
            result[chunk, columns] = _butterflies(span.reshape(-1, points)).reshape(span.shape)
    return result.reshape(x.shape)


def hadamard_spans(columns: int) -> Iterator[tuple[slice, int]]:
    """Runs of columns, each with the size of its groups."""
    start, points = 0, HADAMARD_POINTS
    while start < columns:
        if length := (columns - start) // points * points:
            yield slice(start, start + length), points
        start, points = start + length, points // 2


def _butterflies(groups: NDArray[np.float32]) -> NDArray[np.float32]:
    count, points = groups.shape
    stages = points.bit_length() - 1
    # With the points as the slow axis, every stage works on long runs.
    source = np.array(groups.T, np.float32, order="C")
    target = np.empty_like(source)
    for stage in range(stages):
        pairs, results = (array.reshape(-1, 2, count << stage) for array in (source, target))
        np.add(pairs[:, 0], pairs[:, 1], out=results[:, 0])
        np.subtract(pairs[:, 0], pairs[:, 1], out=results[:, 1])
        source, target = target, source
    source *= HADAMARD_NORMS[stages]
    return source.T
