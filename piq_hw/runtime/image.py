"""Lays tensors out as the runtime's image, one at a time."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.catalogue import SCALE_BYTES, Format, block_count
from piq_hw.reference.transform import InputTransform
from piq_hw.runtime import layout
from piq_hw.runtime.layout import CHUNK_COLUMNS, GROUP_ROWS, HEADER, LINE_BYTES, TENSOR
from piq_hw.runtime.machines import NativeMachine

Bytes = NDArray[np.uint8]


class Matrix(Protocol):
    format: Format
    shape: tuple[int, int]
    scales: NDArray[np.float16]
    exponent: int
    transform: InputTransform

    @property
    def packed(self) -> Bytes: ...


@dataclass(frozen=True, eq=False)
class Entry:
    """A tensor that is read only when its turn comes. An array has no format."""

    shape: tuple[int, ...]
    format: Format | None
    read: Callable[[], Any]
    has_gain: bool = False
    read_bias: Callable[[], Any] | None = None


def stored_bits(format: Format) -> int:
    return (format.code_max - format.code_min).bit_length()


def matrix_bytes(format: Format, rows: int, columns: int) -> int:
    """In the image, with padding."""
    codes = -(-columns // CHUNK_COLUMNS) * stored_bits(format) * LINE_BYTES
    return -(-rows // GROUP_ROWS) * (codes + block_count(columns) * GROUP_ROWS * SCALE_BYTES)


class ImagePlan:
    """Where everything goes, from shapes alone. Matrices lie in `order`, if that is given."""

    def __init__(
        self,
        entries: Sequence[Entry | None],
        header: Mapping[str, Any] | None = None,
        parts: Mapping[str, bytes] | None = None,
        order: Sequence[Entry] | None = None,
    ) -> None:
        self._entries, self._parts = entries, parts or {}
        self._header = np.zeros((), HEADER)
        self._records = {entry: np.zeros((), TENSOR) for entry in order or entries if entry}
        self.size = HEADER.itemsize + len(entries) * TENSOR.itemsize
        fields = {"magic": layout.MAGIC, "version": layout.VERSION, "tensors": len(entries)}
        fields |= {name: self._reserve(len(data)) for name, data in self._parts.items()}
        for entry, record in self._records.items():
            rows, columns = (1, *entry.shape)[-2:]
            record["rows"], record["columns"] = rows, columns
            if entry.read_bias:
                record["bias"] = self._reserve(4 * (rows if entry.format else columns))
            if entry.has_gain:
                record["gain"] = self._reserve(4 * columns)
            if not entry.format:
                record["bits"], record["data"] = (
                    layout.FLOAT_BITS,
                    self._reserve(4 * rows * columns),
                )
        fields["resident_lines"] = self.size // LINE_BYTES
        for entry, record in self._records.items():
            if entry.format:
                record["data"] = self._reserve(matrix_bytes(entry.format, *entry.shape))
        for name, value in {**fields, "lines": self.size // LINE_BYTES, **(header or {})}.items():
            self._header[name] = value

    def write(self, image: Bytes, after_each: Callable[[], None] = lambda: None) -> None:
        """Fill `size` zeroed bytes."""

        def put(line: Any, data: Bytes) -> None:
            image[int(line) * LINE_BYTES :][: len(data)] = data

        def put_floats(line: Any, values: Any) -> None:
            put(line, np.ascontiguousarray(values, "<f4").reshape(-1).view(np.uint8))

        packer = NativeMachine()
        for name, data in self._parts.items():
            put(self._header[name], np.frombuffer(data, np.uint8))
        for entry, record in self._records.items():
            tensor = entry.read()
            if entry.format:
                _pack(packer, tensor, record, image)
            else:
                put_floats(record["data"], tensor)
            if entry.has_gain:
                put_floats(record["gain"], tensor.transform.gain)
            if entry.read_bias:
                put_floats(record["bias"], entry.read_bias())
            after_each()

        table = b"".join(
            self._records[e].tobytes() if e else bytes(TENSOR.itemsize) for e in self._entries
        )
        put(0, np.frombuffer(self._header.tobytes() + table, np.uint8))
        seal(image)

    def _reserve(self, size: int) -> int:
        line = self.size // LINE_BYTES
        self.size += size + -size % LINE_BYTES
        return line


def seal(image: Bytes) -> None:
    """Set the checksum of the resident part, which covers all that follows it there."""
    header = image[: HEADER.itemsize].view(HEADER)
    start = 4 * ((HEADER.names or ()).index("checksum") + 1)
    header["checksum"] = zlib.crc32(
        image[start : int(header["resident_lines"][0]) * LINE_BYTES].data
    )


def _pack(packer: NativeMachine, matrix: Matrix, record: NDArray[np.void], image: Bytes) -> None:
    format = matrix.format
    record["bits"] = bits = stored_bits(format)
    record["hadamard"], record["power"] = matrix.transform.hadamard, 2.0**matrix.exponent
    if format.codebook:
        record["has_levels"], record["levels"][: len(format.codebook)] = 1, format.codebook
    else:
        # Twice a level is twice the stored value less this. 8-bit codes are stored with their sign.
        record["offset"] = (0 if bits == 8 else -2 * format.code_min) - format.mid_rise
    groups = image[int(record["data"]) * LINE_BYTES :][: matrix_bytes(format, *matrix.shape)]
    packed, scales = np.ascontiguousarray(matrix.packed), np.ascontiguousarray(matrix.scales)
    packer.call(
        "pack",
        tensor=record.ctypes.data,
        input=packed.ctypes.data,
        base_three=format.pack_codes > 1,
        scales=scales.ctypes.data,
        output=groups.ctypes.data,
    )
    record["checksum"] = zlib.crc32(groups.data)
