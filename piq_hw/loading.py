"""A quantized model, loaded from its `.piq` file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from piq_hw.families.architecture import Architecture
from piq_hw.piqfile.reader import PiqFile
from piq_hw.tensor import QuantizedTensor


@dataclass(frozen=True, eq=False)
class Model:
    architecture: Architecture | None
    """None for bare matrices."""
    tensors: Mapping[str, QuantizedTensor | NDArray[np.float32]] = field(repr=False)
    files: Mapping[str, bytes] = field(repr=False)
    """The tokenizer and the source's configuration, under their Hugging Face names."""
    file: PiqFile = field(repr=False)


def load(path: str | os.PathLike[str]) -> Model:
    """Map a `.piq` file and check all of it. Its tensors are read-only, and stay packed."""
    file = PiqFile(Path(path))
    tensors = {name: file.tensor(name) for name in file.stored}
    files = {name: file.file(name) for name in file.file_sizes}
    return Model(file.architecture, MappingProxyType(tensors), MappingProxyType(files), file)
