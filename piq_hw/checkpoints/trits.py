"""Tell whether floats are trits under the scales of our blocks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.catalogue import BLOCK
from piq_hw.formats.chunks import row_chunks
from piq_hw.formats.weights import Weights


def only_trits(rows: NDArray[Any]) -> bool:
    """Whether each block of these rows holds only -s, 0 and s."""
    sizes = np.abs(rows)
    tops = np.maximum.reduceat(sizes, range(0, sizes.shape[1], BLOCK), axis=1)
    return bool(((sizes == tops.repeat(BLOCK, axis=1)[:, : sizes.shape[1]]) | (sizes == 0)).all())


def all_trits(matrix: Weights) -> bool:
    # One row is enough to rule out nearly any other matrix.
    chunks = [slice(1), *row_chunks(*matrix.shape)]
    return all(only_trits(matrix.read(chunk)) for chunk in chunks)
