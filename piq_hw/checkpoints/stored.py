"""Read floats from where they lie in a file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from piq_hw.containers import Entry, read_container
from piq_hw.errors import InputError
from piq_hw.formats.weights import Weights

_FLOAT_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
# Masks and tables that older checkpoints saved, and that follow from the configuration.
_BUFFERS = re.compile(r"(^|\.)(h\.\d+\.attn\.(masked_)?bias|rotary_emb\.inv_freq|position_ids)$")
_QUANTIZED_BY = {
    "qweight": "GPTQ or AWQ",
    "weight_scale": "8-bit weights, or BitNet without its config.json",
}


def mapped(path: Path, offset: int, dtype: DTypeLike, shape: tuple[int, ...]) -> NDArray[Any]:
    """A map that lasts only as long as its views, so that what was read leaves memory."""
    # NumPy would resolve a `Path` each time, which takes longer than reading a few rows.
    return np.asarray(np.memmap(str(path), np.dtype(dtype), "r", offset, shape))


def neighbour_pairs(rows: int, head_width: int) -> NDArray[np.intp]:
    """Where our queries' or keys' rows lie for a program that turns neighbouring channels.

    Our rotary embedding turns the two halves of a head together.
    """
    return np.arange(rows).reshape(-1, head_width // 2, 2).swapaxes(1, 2).ravel()


def weight_entries(path: Path) -> dict[str, Entry]:
    """A safetensors file's tensors, without its buffers."""
    container = read_container(path)
    if container.metadata.get("format") == "piq":
        raise InputError(f"{path} is already quantized. Give it a name that ends in .piq.")
    return {name: at for name, at in container.entries.items() if not _BUFFERS.search(name)}


def refuse_quantized(entries: Mapping[str, Entry]) -> None:
    for name, entry in entries.items():
        if method := _QUANTIZED_BY.get(name.rpartition(".")[2]):
            raise InputError(
                f"{entry.path} is already quantized ({method}: it holds {name!r}). "
                "Use the float checkpoint that it was made from."
            )


def not_floats(path: Path, name: str, dtype: object) -> InputError:
    return InputError(
        f"{name!r} in {path} has type {dtype}, so it is no weight or is already quantized. "
        "Give floats of 16, 32 or 64 bits."
    )


def entry_weights(name: str, entry: Entry, transposed: bool = False) -> Weights:
    if entry.dtype not in _FLOAT_TYPES:
        raise not_floats(entry.path, name, entry.dtype)

    def fetch(rows: slice) -> NDArray[Any]:
        array = mapped(entry.path, entry.start, _FLOAT_TYPES[entry.dtype], entry.shape or (1,))
        part: NDArray[Any] = (array.T if transposed else array)[rows]
        if entry.dtype == "BF16":  # the high half of a float32
            part = np.left_shift(part, 16, dtype=np.uint32).view(np.float32)
        return part

    return Weights(name, entry.shape[::-1] if transposed else entry.shape, fetch)
