"""What a `.piq` file or a float checkpoint holds."""

import math
import os
from dataclasses import dataclass

from piq_hw.checkpoints.checkpoint import Checkpoint
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.families.architecture import Architecture
from piq_hw.formats.chunks import row_chunks
from piq_hw.loading import load
from piq_hw.models import is_quantized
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
    version: int | None
    """This and the last two are None for a float checkpoint."""
    architecture: Architecture | None
    tensors: list[TensorSummary]
    files: dict[str, int]
    """The size of each file inside."""
    gain_bytes: int
    """Apart from the tensors' own, since matrices of one input share their gains."""
    bits_per_weight: float | None
    file_bytes: int | None


def inspect(path: str | os.PathLike[str]) -> Inspection:
    """List a `.piq` file, after checking its checksums, codes and scales.

    A float checkpoint is listed as the float32 that it is read as, after checking every weight.
    """
    if not is_quantized(path):
        return _inspect_checkpoint(open_checkpoint(path))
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


def _inspect_checkpoint(checkpoint: Checkpoint) -> Inspection:
    for weights in checkpoint.weights().values():
        for rows in row_chunks(*weights.shape) if len(weights.shape) == 2 else [slice(None)]:
            weights.read(rows)
    tensors = [
        TensorSummary(s.name, "float32", s.shape, 4 * math.prod(s.shape)) for s in checkpoint.specs
    ]
    return Inspection(None, checkpoint.architecture, tensors, {}, 0, None, None)
