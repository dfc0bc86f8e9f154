"""A GGUF file's metadata and its table of tensors.

`gguf.GGUFReader` makes arrays of each token, which takes seconds. This steps over the lists, and
reads one only when it is asked for.
"""

import math
import mmap
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from gguf import GGML_QUANT_SIZES, GGUF_DEFAULT_ALIGNMENT, GGMLQuantizationType, Keys
from gguf import GGUFValueType as ValueType

from piq_hw.containers import GGUF_MAGIC, refuse_foreign
from piq_hw.errors import InputError

_VERSIONS = (2, 3)
_MOST_DIMENSIONS = 4
_LENGTH = struct.Struct("<Q")
_CODES = {
    ValueType.UINT8: "B",
    ValueType.INT8: "b",
    ValueType.UINT16: "H",
    ValueType.INT16: "h",
    ValueType.UINT32: "I",
    ValueType.INT32: "i",
    ValueType.UINT64: "Q",
    ValueType.INT64: "q",
    ValueType.FLOAT32: "f",
    ValueType.FLOAT64: "d",
    ValueType.BOOL: "?",
}

_Shape = TypeVar("_Shape")


@dataclass(frozen=True)
class TensorEntry:
    type: GGMLQuantizationType
    shape: tuple[int, ...]
    """In NumPy's order, which is the reverse of the file's."""
    offset: int
    """From `Header.data_start`."""

    @property
    def byte_shape(self) -> tuple[int, int]:
        block, block_bytes = GGML_QUANT_SIZES[self.type]
        return math.prod(self.shape[:-1]), self.shape[-1] // block * block_bytes


@dataclass(frozen=True)
class LazyList:
    length: int
    read: Callable[[], list[Any]]


@dataclass(frozen=True)
class Header:
    path: Path
    metadata: dict[str, Any]
    """Numbers, strings and `LazyList`s."""
    tensors: dict[str, TensorEntry]
    data_start: int

    def section(self, prefix: str, shape: type[_Shape], *, with_lists: bool = False) -> _Shape:
        """The keys that start with `prefix`, checked against a structure."""
        found = {
            key.removeprefix(prefix): value.read()
            if with_lists and isinstance(value, LazyList)
            else value
            for key, value in self.metadata.items()
            if key.startswith(prefix)
        }
        try:
            return msgspec.convert(found, shape)
        except msgspec.ValidationError as error:
            raise InputError(
                f"{self.path} has metadata under {prefix!r} that we cannot use ({error}). "
                "Use the Hugging Face checkpoint."
            ) from error


def read_header(path: Path) -> Header:
    refuse_foreign(path, expected=GGUF_MAGIC)
    with _cursor(path, 0) as cursor:
        if cursor.take(len(GGUF_MAGIC)) != GGUF_MAGIC:
            raise InputError(f"{path} is no GGUF file, or is damaged. Check the path.")
        version, tensor_count, key_count = cursor.numbers("IQQ")
        if version not in _VERSIONS:
            raise InputError(
                f"{path} is not little-endian GGUF of version 2 or 3. Convert the model again."
            )
        metadata = _unique(key_count, cursor, cursor.value)
        tensors = _unique(tensor_count, cursor, cursor.tensor)
        alignment = metadata.get(Keys.General.ALIGNMENT, GGUF_DEFAULT_ALIGNMENT)
        if not isinstance(alignment, int) or alignment < 1:
            raise ValueError("its alignment is no positive number")
        start = cursor.at + -cursor.at % alignment
        for name, entry in tensors.items():
            if start + entry.offset + math.prod(entry.byte_shape) > len(cursor.data):
                raise ValueError(f"{name!r} is incomplete")
    return Header(path, metadata, tensors, start)


class _Cursor:
    def __init__(self, path: Path, data: mmap.mmap, at: int) -> None:
        self.path, self.data, self.at = path, data, at

    def skip(self, size: int) -> None:
        self.at += size
        if self.at > len(self.data):
            raise ValueError("its header is incomplete")

    def take(self, size: int) -> bytes:
        self.skip(size)
        return self.data[self.at - size : self.at]

    def numbers(self, codes: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{codes}", self.take(struct.calcsize(f"<{codes}")))

    def text(self) -> str:
        return self.take(*self.numbers("Q")).decode()

    def value(self) -> object:
        kind = ValueType(*self.numbers("I"))
        if kind == ValueType.ARRAY:
            return self._list(ValueType(*self.numbers("I")), *self.numbers("Q"))
        return self.text() if kind == ValueType.STRING else self.numbers(_CODES[kind])[0]

    def tensor(self) -> TensorEntry:
        (dimensions,) = self.numbers("I")
        if not 1 <= dimensions <= _MOST_DIMENSIONS:
            raise ValueError(f"a tensor has {dimensions} dimensions")
        *shape, number, offset = self.numbers(f"{dimensions}QIQ")
        if number not in GGML_QUANT_SIZES:
            raise InputError(
                f"{self.path} has tensors of type {number}, which the gguf package does not know "
                "(bitnet.cpp's I2_S is 36). Use the Hugging Face checkpoint, or upgrade gguf."
            )
        kind = GGMLQuantizationType(number)
        if shape[0] % GGML_QUANT_SIZES[kind][0]:
            raise ValueError(f"a row of {shape[0]} is no whole number of {kind.name} blocks")
        return TensorEntry(kind, tuple(shape[::-1]), offset)

    def _list(self, kind: ValueType, length: int) -> LazyList:
        path, start = self.path, self.at
        if kind == ValueType.ARRAY:
            raise ValueError("it nests lists, which llama.cpp does not read")
        if kind == ValueType.STRING:
            self._skip_texts(length)
        else:
            self.skip(length * struct.calcsize(f"<{_CODES[kind]}"))

        def read() -> list[Any]:
            with _cursor(path, start) as cursor:
                if kind == ValueType.STRING:
                    return [cursor.text() for _ in range(length)]
                return list(cursor.numbers(f"{length}{_CODES[kind]}"))

        return LazyList(length, read)

    def _skip_texts(self, count: int) -> None:
        at, data, length_at, step = self.at, self.data, _LENGTH.unpack_from, _LENGTH.size
        if count * step > len(data):
            raise ValueError("a list is longer than the file")
        for _ in range(count):
            at += step + length_at(data, at)[0]
        self.skip(at - self.at)


def _unique(count: int, cursor: _Cursor, read: Callable[[], Any]) -> dict[str, Any]:
    found = {}
    for _ in range(count):
        if (name := cursor.text()) in found:
            raise ValueError(f"it holds {name!r} twice")
        found[name] = read()
    return found


@contextmanager
def _cursor(path: Path, at: int) -> Iterator[_Cursor]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            yield _Cursor(path, data, at)
        except InputError:
            raise
        except (ValueError, OverflowError, struct.error) as error:
            raise InputError(
                f"{path} is cut short or damaged ({error}). Get a sound copy."
            ) from error
