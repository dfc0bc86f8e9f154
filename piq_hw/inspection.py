"""What a `.piq` file holds."""

import os
from dataclasses import dataclass

from piq_hw.families.architecture import Architecture
from piq_hw.loading import load
from piq_hw.piqfile.layout import VERSION, bits_per_weight, gain_bytes
from piq_hw.tensor import QuantizedTensor


@dataclass(frozen=True)
class TensorSummary:
    name: str
    format: str
    """A weight format, or "float32"."""
    shape: tuple[int, ...]
    bytes: int
    exponent: int = 0
    gain: bool = False
    hadamard: bool = False


@dataclass(frozen=True)
class Inspection:
    version: int
    architecture: Architecture | None
    tensors: list[TensorSummary]
    files: dict[str, int]
    """The size of each file inside."""
    gain_bytes: int
    """Apart from the tensors' own, since matrices of one input share their gains."""
    bits_per_weight: float
    file_bytes: int


def inspect(path: str | os.PathLike[str]) -> Inspection:
    """List a `.piq` file, after checking its checksums, codes and scales."""
    model = load(path)
    tensors = [
        TensorSummary(
            name,
            tensor.format.name,
            tensor.shape,
            tensor.nbytes,
            tensor.exponent,
            tensor.transform.gain is not None,
            tensor.transform.hadamard,
        )
        if isinstance(tensor, QuantizedTensor)
        else TensorSummary(name, "float32", tensor.shape, tensor.nbytes)
        for name, tensor in model.tensors.items()
    ]
    return Inspection(
        version=int(VERSION),
        architecture=model.architecture,
        tensors=tensors,
        files=model.file.file_sizes,
        gain_bytes=gain_bytes(list(model.file.stored.values())),
        bits_per_weight=bits_per_weight(list(model.file.stored.values())),
        file_bytes=model.file.nbytes,
    )
