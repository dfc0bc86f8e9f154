"""The resident part of an image, as docs/runtime-image.md describes it, and reading its pages."""

import struct
from binascii import crc32

from . import generated
from .generated import LINE_BYTES

MALFORMED = "the image is damaged: its tables do not agree"
_TRUNCATED = "the image is cut short"
_CHECKSUM = "the image is damaged: a checksum fails"


class Record:
    def __init__(self, fields: tuple, data, start: int = 0) -> None:
        for name, format, offset in fields:
            values = struct.unpack_from(format, data, start + offset)
            setattr(self, name, values if len(values) > 1 else values[0])


class Image:
    """`file` needs `seek` and `readinto`."""

    def __init__(self, file) -> None:
        self._file = file
        start = bytearray(generated.HEADER_BYTES)
        count = self.read(0, start)
        self.header = header = Record(generated.HEADER_FIELDS, start)
        if header.magic != generated.MAGIC:
            raise ValueError("this is no model image; `piq-hw firmware` makes one")
        if count < len(start):
            raise ValueError(_TRUNCATED)
        if header.version != generated.VERSION:
            raise ValueError("the image was made for another version of the runtime")
        size = header.resident_lines * LINE_BYTES
        if size < len(start):
            raise ValueError(MALFORMED)
        # Before asking for that much memory.
        if self.read(size - len(start), start) < len(start):
            raise ValueError(_TRUNCATED)
        self.resident = memoryview(bytearray(size))
        self.read(0, self.resident)
        if crc32(self.resident[generated.UNCHECKED_BYTES :]) != header.checksum:
            raise ValueError(_CHECKSUM)
        self._pages = self.part(header.page_table, header.pages * generated.PAGE_BYTES)

    def read(self, offset: int, buffer) -> int:
        """The number of bytes that came."""
        self._file.seek(offset)
        return self._file.readinto(buffer) or 0

    def part(self, line: int, size: int):
        """Bytes of the resident part. Line 0 stands for none."""
        if not line:
            return None
        part = self.resident[line * LINE_BYTES : line * LINE_BYTES + size]
        if len(part) != size:
            raise ValueError(MALFORMED)
        return part

    def page_bytes(self, page: int) -> int:
        return self._page(page)[1] * LINE_BYTES

    def load(self, page: int, buffer: memoryview) -> memoryview:
        line, lines, checksum = self._page(page)
        buffer = buffer[: lines * LINE_BYTES]
        try:
            count = self.read(line * LINE_BYTES, buffer)
        except OSError:
            count = -1
        if count != lines * LINE_BYTES:
            raise OSError(f"page {page}: {'the storage failed' if count < 0 else _TRUNCATED}")
        if crc32(buffer) != checksum:
            raise OSError(f"page {page}: {_CHECKSUM}")
        return buffer

    def _page(self, page: int) -> tuple:
        if page < self.header.pages and self._pages:
            record = struct.unpack_from("<3I", self._pages, page * generated.PAGE_BYTES)
            if record[1] <= self.header.page_lines:
                return record
        raise ValueError(MALFORMED)
