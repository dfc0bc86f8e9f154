"""Read a GGUF tensor of any type as floats."""

from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

from piq_hw.checkpoints.gguf.header import Header
from piq_hw.checkpoints.stored import mapped
from piq_hw.errors import InputError
from piq_hw.formats.weights import Weights

FLOAT_TYPES = (Type.F32, Type.F16, Type.BF16)


def stored_weights(header: Header, name: str, places: NDArray[np.intp] | None = None) -> Weights:
    """`places` says where the file has each row."""
    entry = header.tensors[name]
    if 0 in entry.shape:
        raise InputError(f"{name} in {header.path} is empty. Get a sound copy.")

    def floats(rows: slice | NDArray[np.intp]) -> NDArray[Any]:
        stored = mapped(header.path, header.data_start + entry.offset, np.uint8, entry.byte_shape)
        try:
            with np.errstate(all="ignore"):  # `Weights.read` refuses what is not finite.
                return gguf.dequantize(stored[rows], entry.type)
        except NotImplementedError as error:
            raise InputError(
                f"{name} in {header.path} has type {entry.type.name}, which the gguf package "
                "cannot read. Use a file of floats, or the Hugging Face checkpoint."
            ) from error

    def fetch(rows: slice) -> NDArray[Any]:
        chosen = rows if places is None else places[rows]
        return floats(chosen) if len(entry.shape) > 1 else floats(slice(None))[0, chosen]

    return Weights(name, entry.shape, fetch)
