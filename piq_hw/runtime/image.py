"""Lays tensors out as the runtime's image, one at a time."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import InputError
from piq_hw.formats.catalogue import SCALE_BYTES, Format, block_count
from piq_hw.hardware.design import round_up
from piq_hw.reference.transform import InputTransform
from piq_hw.runtime import layout
from piq_hw.runtime.layout import (
    CHUNK_COLUMNS,
    GROUP_ROWS,
    HEADER,
    LINE_BYTES,
    PAGE,
    SECTOR_BYTES,
    TENSOR,
)
from piq_hw.runtime.machines import NativeMachine

Bytes = NDArray[np.uint8]

MAX_PAGES = 1 << 19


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
    input: str = ""
    """Matrices that name one input store one gain."""
    looked_up: bool = False
    """A token takes one row of it: the embedding, and the table of positions."""
    multiplied: bool = True
    """False for arrays, and for an embedding that is not also the head."""

    @property
    def paged(self) -> bool:
        return self.looked_up or self.format is not None

    @cached_property
    def unit(self) -> tuple[int, int]:
        """The rows that no page may split, and their bytes."""
        if self.format:
            return GROUP_ROWS, matrix_bytes(self.format, GROUP_ROWS, self.shape[1])
        return 1, 4 * self.shape[1]


@dataclass(frozen=True)
class Page:
    entry: Entry
    first_row: int
    rows: int
    offset: int
    size: int
    """With its padding, which is read and checked too."""


class _Run(NamedTuple):
    """An entry's pages, of which only the last may be shorter."""

    entry: Entry
    page_rows: int
    offset: int
    size: int
    last_size: int


class Contents(NamedTuple):
    """The arguments of an `ImagePlan`, which do not depend on its pages' size."""

    entries: Sequence[Entry | None]
    header: Mapping[str, Any] | None = None
    parts: Mapping[str, bytes] | None = None
    order: Sequence[Entry] | None = None


def stored_bits(format: Format) -> int:
    return (format.code_max - format.code_min).bit_length()


def matrix_bytes(format: Format, rows: int, columns: int) -> int:
    """In the image, with padding."""
    codes = -(-columns // CHUNK_COLUMNS) * stored_bits(format) * LINE_BYTES
    return -(-rows // GROUP_ROWS) * (codes + block_count(columns) * GROUP_ROWS * SCALE_BYTES)


def least_page_bytes(entries: Iterable[Entry | None]) -> int:
    return round_up(max(e.unit[1] for e in entries if e and e.paged), SECTOR_BYTES)


class ImagePlan:
    """Where everything goes, from shapes alone. Pages lie in `order`, if that is given.

    Without `page_bytes`, each matrix is one page. With `accelerated`, only tensors that are looked
    up have pages.
    """

    def __init__(
        self,
        entries: Sequence[Entry | None],
        header: Mapping[str, Any] | None = None,
        parts: Mapping[str, bytes] | None = None,
        order: Sequence[Entry] | None = None,
        *,
        page_bytes: int | None = None,
        accelerated: bool = False,
    ) -> None:
        self.entries, self._parts = entries, parts or {}
        self._header = np.zeros((), HEADER)
        self._records = {entry: np.zeros((), TENSOR) for entry in order or entries if entry}
        paged = [e for e in self._records if (e.looked_up if accelerated else e.paged)]
        if page_bytes is not None and (
            page_bytes % SECTOR_BYTES or page_bytes < least_page_bytes(paged)
        ):
            raise InputError(
                f"pages of {page_bytes:,} bytes will not do. "
                f"Give a multiple of {SECTOR_BYTES}, from {least_page_bytes(paged):,}."
            )
        for entry in paged:
            self._records[entry]["page_rows"] = _page_rows(entry, page_bytes)
        pages = sum(-(-e.shape[0] // int(self._records[e]["page_rows"])) for e in paged)
        if pages > MAX_PAGES:
            raise InputError(
                f"the model takes {pages:,} pages, and an image holds {MAX_PAGES:,}. "
                "Use a smaller model or larger pages."
            )

        self.size = HEADER.itemsize + len(entries) * TENSOR.itemsize
        fields = {"magic": layout.MAGIC, "version": layout.VERSION, "tensors": len(entries)}
        fields |= {"pages": pages, "page_table": self._reserve(pages * PAGE.itemsize)}
        fields |= {name: self._reserve(len(data)) for name, data in self._parts.items()}
        self._reserve_floats()
        alignment = SECTOR_BYTES if page_bytes else LINE_BYTES
        self.size = self.resident_bytes = round_up(self.size, alignment)
        self.page_count = 0
        self._runs = [self._reserve_pages(entry, alignment) for entry in paged]
        self.page_bytes = max((run.size for run in self._runs), default=0)
        """The largest."""
        sizes = {"resident_": self.resident_bytes, "page_": self.page_bytes, "": self.size}
        fields |= {f"{name}lines": size // LINE_BYTES for name, size in sizes.items()}
        for name, value in {**fields, **(header or {})}.items():
            self._header[name] = value

    @cached_property
    def pages(self) -> list[Page]:
        """A planner sizes many images, and wants the pages of few."""
        pages = []
        for entry, page_rows, offset, size, last_size in self._runs:
            *firsts, last = range(0, entry.shape[0], page_rows)
            pages += [
                Page(entry, at, page_rows, offset + n * size, size) for n, at in enumerate(firsts)
            ]
            pages.append(
                Page(entry, last, entry.shape[0] - last, offset + len(firsts) * size, last_size)
            )
        return pages

    def write(
        self, image: Bytes, after_each: Callable[[], None] = lambda: None, *, stored: bool = True
    ) -> None:
        """Fill `size` zeroed bytes. Only an image to be `stored` gets its pages' checksums."""

        def put(line: Any, data: Bytes) -> None:
            image[int(line) * LINE_BYTES :][: len(data)] = data

        def put_floats(line: Any, values: Any) -> None:
            put(line, np.ascontiguousarray(values, "<f4").reshape(-1).view(np.uint8))

        packer, page_table = NativeMachine(), []
        pages_of = {entry: list(own) for entry, own in groupby(self.pages, lambda p: p.entry)}
        for name, data in self._parts.items():
            put(self._header[name], np.frombuffer(data, np.uint8))
        for entry, record in self._records.items():
            tensor, pages = entry.read(), pages_of.get(entry, [])
            if entry.format:
                _describe(tensor, record)
                _pack(packer, tensor, record, pages, image)
            elif entry.looked_up:
                for page in pages:
                    put_floats(page.offset // LINE_BYTES, tensor[page.first_row :][: page.rows])
            else:
                put_floats(record["data"], tensor)
            for page in pages:
                checksum = zlib.crc32(image[page.offset :][: page.size].data) if stored else 0
                page_table.append((page.offset // LINE_BYTES, page.size // LINE_BYTES, checksum))
            if entry.has_gain:
                put_floats(record["gain"], tensor.transform.gain)
            if entry.read_bias:
                put_floats(record["bias"], entry.read_bias())
            after_each()

        table = b"".join(
            self._records[e].tobytes() if e else bytes(TENSOR.itemsize) for e in self.entries
        )
        put(0, np.frombuffer(self._header.tobytes() + table, np.uint8))
        put(self._header["page_table"], np.array(page_table, PAGE).view(np.uint8))
        seal(image)

    def _reserve(self, size: int) -> int:
        line = self.size // LINE_BYTES
        self.size += round_up(size, LINE_BYTES)
        return line

    def _reserve_floats(self) -> None:
        gains: dict[str | Entry, int] = {}
        for entry, record in self._records.items():
            rows, columns = (1, *entry.shape)[-2:]
            record["rows"], record["columns"] = rows, columns
            record["bits"] = stored_bits(entry.format) if entry.format else layout.FLOAT_BITS
            if entry.read_bias:
                record["bias"] = self._reserve(4 * (rows if entry.format else columns))
            if entry.has_gain:
                key = entry.input or entry
                record["gain"] = gains[key] = gains.get(key) or self._reserve(4 * columns)
            if not entry.paged:
                record["data"] = self._reserve(4 * rows * columns)

    def _reserve_pages(self, entry: Entry, alignment: int) -> _Run:
        record, (unit, unit_bytes) = self._records[entry], entry.unit
        record["data"], page_rows = self.page_count, int(record["page_rows"])
        before = (entry.shape[0] - 1) // page_rows
        # A look-up then reads as much whichever row it wants.
        last_rows = page_rows if entry.looked_up else entry.shape[0] - before * page_rows
        size, last = (
            round_up(-(-n // unit) * unit_bytes, alignment) for n in (page_rows, last_rows)
        )
        run = _Run(entry, page_rows, self.size, size, last)
        self.size += before * size + last
        self.page_count += before + 1
        return run


def _page_rows(entry: Entry, page_bytes: int | None) -> int:
    """The fewest pages, as equal as they can be."""
    unit, unit_bytes = entry.unit
    units = -(-entry.shape[0] // unit)
    pages = -(-units // (page_bytes // unit_bytes)) if page_bytes else 1
    return -(-units // pages) * unit


def seal(image: Bytes) -> None:
    """Set the checksum of the resident part, which covers all that follows it there."""
    header = image[: HEADER.itemsize].view(HEADER)
    start = 4 * ((HEADER.names or ()).index("checksum") + 1)
    header["checksum"] = zlib.crc32(
        image[start : int(header["resident_lines"][0]) * LINE_BYTES].data
    )


def _describe(matrix: Matrix, record: NDArray[np.void]) -> None:
    format, bits = matrix.format, record["bits"]
    record["hadamard"], record["power"] = matrix.transform.hadamard, 2.0**matrix.exponent
    if format.codebook:
        record["has_levels"], record["levels"][: len(format.codebook)] = 1, format.codebook
    else:
        # Twice a level is twice the stored value less this. 8-bit codes are stored with their sign.
        record["offset"] = (0 if bits == 8 else -2 * format.code_min) - format.mid_rise


def _pack(
    packer: NativeMachine,
    matrix: Matrix,
    record: NDArray[np.void],
    pages: Sequence[Page],
    image: Bytes,
) -> None:
    packed, scales = np.ascontiguousarray(matrix.packed), np.ascontiguousarray(matrix.scales)
    part = record.copy()
    for page in pages:
        part["rows"] = page.rows
        packer.call(
            "pack",
            tensor=part.ctypes.data,
            input=packed[page.first_row :].ctypes.data,
            base_three=matrix.format.pack_codes > 1,
            scales=scales[page.first_row :].ctypes.data,
            output=image[page.offset :].ctypes.data,
        )
