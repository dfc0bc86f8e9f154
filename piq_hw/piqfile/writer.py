"""Write a `.piq` file, one tensor at a time.

The safetensors library wants all tensors in memory at once, so the container is written here.
"""

import zlib
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import BinaryIO

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from piq_hw.containers import LENGTH_BYTES
from piq_hw.families.architecture import Architecture
from piq_hw.families.rotary import ROTARY, rotary_steps
from piq_hw.piqfile.layout import (
    CHECKSUMS,
    DTYPES,
    FILE_PREFIX,
    MAGIC,
    VERSION,
    Manifest,
    Part,
    StoredTensor,
    arrange,
    unshared_transform,
)
from piq_hw.reference.transform import InputTransform
from piq_hw.tensor import QuantizedTensor

_DATA_ALIGNMENT = 64


def write_piq(
    file: BinaryIO,
    architecture: Architecture | None,
    tensors: list[StoredTensor],
    files: Mapping[str, bytes],
    produce: Callable[[StoredTensor], QuantizedTensor | NDArray[np.float32]],
) -> None:
    """Fill an empty, seekable file. `produce` is asked for each tensor once, in order."""
    header, parts, starts = _lay_out(architecture, tensors, files)
    # The table cannot hold its own checksum, so its place goes to the header's.
    checksums = {CHECKSUMS: zlib.crc32(header)}

    def put(key: str, values: ArrayLike) -> None:
        part = parts[key]
        data = np.asarray(values, DTYPES[part.dtype], order="C").reshape(part.shape).ravel().data
        file.seek(len(header) + starts[key])
        file.write(data)
        checksums[key] = zlib.crc32(data)

    file.write(header)
    transforms: dict[str, InputTransform] = {}
    for tensor in tensors:
        made = produce(tensor)
        if isinstance(made, QuantizedTensor):
            _check_as_declared(tensor, made)
            if transforms.setdefault(tensor.spec.input, made.transform) != made.transform:
                raise unshared_transform(tensor.spec)
        for key, values in zip(tensor.parts, _contents(made), strict=True):
            put(key, values)
    if architecture and (steps := rotary_steps(architecture)) is not None:
        put(ROTARY, steps)
    for name, content in files.items():
        put(FILE_PREFIX + name, np.frombuffer(content, np.uint8))
    put(CHECKSUMS, [checksums[key] for key in parts])


def file_bytes(
    architecture: Architecture | None, tensors: list[StoredTensor], files: Mapping[str, bytes]
) -> int:
    """The size of what `write_piq` would write."""
    header, parts, _ = _lay_out(architecture, tensors, files)
    return len(header) + sum(part.nbytes for part in parts.values())


def _lay_out(
    architecture: Architecture | None, tensors: list[StoredTensor], files: Mapping[str, bytes]
) -> tuple[bytes, dict[str, Part], dict[str, int]]:
    parts = arrange(architecture, tensors, {name: len(content) for name, content in files.items()})
    sizes = (part.nbytes for part in parts.values())
    starts = dict(zip(parts, accumulate(sizes, initial=0), strict=False))
    manifest = Manifest(architecture, {tensor.spec.name: tensor.record for tensor in tensors})
    return _header(manifest, parts, starts), parts, starts


def _check_as_declared(declared: StoredTensor, made: QuantizedTensor) -> None:
    transform = made.transform
    found = StoredTensor(declared.spec, made.format, transform.gain is not None, transform.hadamard)
    if found != declared:
        raise ValueError(f"{declared.spec.name} is {found.record}, not {declared.record}")


def _contents(tensor: QuantizedTensor | NDArray[np.float32]) -> list[ArrayLike]:
    if isinstance(tensor, QuantizedTensor):
        gain = tensor.transform.gain
        return [tensor.packed, tensor.scales, tensor.exponent, *([] if gain is None else [gain])]
    return [tensor]


def _header(manifest: Manifest, parts: Mapping[str, Part], starts: Mapping[str, int]) -> bytes:
    metadata = {
        "format": MAGIC,
        "version": VERSION,
        "manifest": msgspec.json.encode(manifest).decode(),
    }
    entries = {
        key: {
            "dtype": part.dtype,
            "shape": part.shape,
            "data_offsets": (starts[key], starts[key] + part.nbytes),
        }
        for key, part in parts.items()
    }
    text = msgspec.json.encode({"__metadata__": metadata, **entries})
    text += b" " * (-(LENGTH_BYTES + len(text)) % _DATA_ALIGNMENT)
    return len(text).to_bytes(LENGTH_BYTES, "little") + text
