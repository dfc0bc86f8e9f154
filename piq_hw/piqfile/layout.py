"""What a `.piq` file holds and in which order. The writer and the reader both follow this."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture, TensorSpec
from piq_hw.families.rotary import ROTARY
from piq_hw.formats.catalogue import Format, block_count
from piq_hw.hardware.image import Matrix

MAGIC = "piq"
VERSION = "1"
SUFFIX = ".piq"
CHECKSUMS = "checksums"
FILE_PREFIX = "file/"
DTYPES = {"U32": "<u4", "I32": "<i4", "F32": "<f4", "F16": "<f2", "U8": "|u1"}


class MatrixRecord(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="matrix"):
    format: str
    shape: tuple[int, int]
    gain: bool
    hadamard: bool


class ArrayRecord(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="array"):
    shape: tuple[int, ...]


class Manifest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A reader refuses fields that it does not know, since they may change the arithmetic."""

    architecture: Architecture | None
    tensors: dict[str, MatrixRecord | ArrayRecord]


@dataclass(frozen=True)
class Part:
    """One tensor of the container."""

    dtype: str
    shape: tuple[int, ...]

    @property
    def item_bytes(self) -> int:
        return int(DTYPES[self.dtype][2:])

    @property
    def nbytes(self) -> int:
        return self.item_bytes * math.prod(self.shape)


@dataclass(frozen=True)
class StoredTensor:
    spec: TensorSpec
    format: Format | None
    """None for floats."""
    gain: bool = False
    hadamard: bool = False
    """This and `gain` say what its transform has, alike for all matrices of one input."""

    @property
    def nbytes(self) -> int:
        """Bytes of its codes and scales, or of its floats."""
        if self.format is None:
            return Part("F32", self.spec.shape).nbytes
        return self.format.matrix_bytes(*self.spec.shape)

    @property
    def parts(self) -> dict[str, Part]:
        name = self.spec.name
        if self.format is None:
            return {f"array/{name}": Part("F32", self.spec.shape)}
        rows, columns = self.spec.shape
        parts = {
            f"codes/{name}": Part("U8", (rows, self.format.row_bytes(columns))),
            f"scales/{name}": Part("F16", (rows, block_count(columns))),
            f"exponent/{name}": Part("I32", ()),
        }
        return parts | {self.gain_key: Part("F16", (columns,))} if self.gain else parts

    @property
    def gain_key(self) -> str:
        return f"gain/{self.spec.input}"

    @property
    def record(self) -> MatrixRecord | ArrayRecord:
        if self.format is None:
            return ArrayRecord(self.spec.shape)
        rows, columns = self.spec.shape
        return MatrixRecord(self.format.name, (rows, columns), self.gain, self.hadamard)


def arrange(
    architecture: Architecture | None, tensors: list[StoredTensor], file_sizes: dict[str, int]
) -> dict[str, Part]:
    """All parts in the file's order: the checksums, then the rest with the widest types first.

    The container allows no gaps, so this order is what aligns each part to its type.
    """
    _check_shared_inputs(tensors)
    parts = {key: part for tensor in tensors for key, part in tensor.parts.items()}
    if architecture and architecture.rope_theta is not None:
        parts[ROTARY] = Part("U32", (architecture.head_width // 2,))
    parts |= {FILE_PREFIX + name: Part("U8", (size,)) for name, size in sorted(file_sizes.items())}
    ordered = sorted(parts.items(), key=lambda item: -item[1].item_bytes)
    return {CHECKSUMS: Part("U32", (1 + len(parts),)), **dict(ordered)}


def _check_shared_inputs(tensors: list[StoredTensor]) -> None:
    first: dict[str, StoredTensor] = {}
    for tensor in tensors:
        other = first.setdefault(tensor.spec.input, tensor)
        if (tensor.gain, tensor.hadamard) != (other.gain, other.hadamard):
            raise unshared_transform(tensor.spec)


def unshared_transform(spec: TensorSpec) -> InputError:
    return InputError(
        f"{spec.name} and {spec.input} multiply one input, but differ in their gain or transform. "
        "Quantize them alike."
    )


def gain_bytes(tensors: list[StoredTensor]) -> int:
    """Each input's gains count once."""
    return sum({t.gain_key: t.parts[t.gain_key].nbytes for t in tensors if t.gain}.values())


def bits_per_weight(tensors: list[StoredTensor]) -> float:
    """Over the matrices of the blocks, with their scales, padding and gains."""
    blocks = [tensor for tensor in tensors if tensor.spec.role == "block"]
    weights = sum(math.prod(tensor.spec.shape) for tensor in blocks)
    return 8 * (sum(tensor.nbytes for tensor in blocks) + gain_bytes(blocks)) / weights


def multiplied_matrices(tensors: Iterable[StoredTensor]) -> tuple[Matrix, ...]:
    """Those of one token, in order, with the output head."""
    return tuple(
        Matrix(t.spec.name, t.spec.kind, t.spec.shape[0], t.spec.shape[1], t.format, t.spec.input)
        for t in tensors
        if t.format and t.spec.role != "embedding"
    )
