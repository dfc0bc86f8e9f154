"""Float weights that are read a range of rows at a time, from an array or a file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.floats import finite_float32


@dataclass(frozen=True)
class Weights:
    name: str
    """What errors call the tensor."""
    shape: tuple[int, ...]
    fetch: Callable[[slice], NDArray[Any]]
    """Gives rows in any real type, from any thread."""
    ternary: bool = False
    """Each block of a row holds only -s, 0 and s. Keep s as its scale and the signs as codes."""

    def read(self, rows: slice = slice(None)) -> NDArray[np.float32]:
        return finite_float32(self.name, self.fetch(rows))
