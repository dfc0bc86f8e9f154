"""The C tokenizer alone, without a model around it."""

import ctypes
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from piq_hw.errors import ToolError
from piq_hw.files import shipped
from piq_hw.toolchain.builds import cached_build
from piq_hw.toolchain.programs import find_program, run

_Size = ctypes.c_size_t


def build_tokenizer(compiler: Sequence[str], *more_sources: Path) -> Path:
    """What a compiler, given with its flags, makes of the tokenizer's sources."""
    firmware = shipped("firmware")
    sources = [*sorted(firmware.glob("src/tokenizer*.c")), *more_sources]
    headers = [firmware / "include/piq.h", *sorted(firmware.glob("src/tokenizer*.h"))]
    command = [*compiler, "-std=c11", f"-I{firmware / 'include'}", f"-I{firmware / 'src'}"]
    command += [*map(str, sources), "-o", "built"]
    inputs: list[str | bytes] = [*command, *(path.read_bytes() for path in sources + headers)]
    return cached_build("tokenizer", inputs, lambda at: run("the compiler", command, at)) / "built"


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(build_tokenizer([find_program("cc"), "-O2", "-shared", "-fPIC"])))
    library.piq_encode_scratch_bytes.restype = _Size
    return library


def _check(status: int) -> None:
    if status:
        header = (shipped("firmware") / "include/piq.h").read_text(encoding="utf-8")
        raise ToolError(re.findall(r"PIQ_ERROR_\w+", header)[status - 1])


class _Model(ctypes.Structure):
    _fields_ = (
        ("vocabulary", ctypes.c_uint32),
        ("max_context", ctypes.c_uint32),
        ("pages", ctypes.c_uint32),
        ("image", ctypes.c_char_p),
        ("tokenizer", ctypes.c_char_p),
        ("pager", ctypes.c_void_p),
    )


class CTokenizer:
    def __init__(self, tables: bytes, vocabulary: int) -> None:
        self.vocabulary = vocabulary
        _check(_library().piq_check_tokenizer(tables, _Size(len(tables)), vocabulary))
        self._model = ctypes.pointer(_Model(vocabulary=vocabulary, tokenizer=tables))

    def scratch_bytes(self, text_bytes: int) -> int:
        return int(_library().piq_encode_scratch_bytes(self._model, _Size(text_bytes)))

    def encode(
        self,
        text: str | bytes,
        special: bool = False,
        capacity: int | None = None,
        scratch: int | None = None,
    ) -> list[int]:
        data = text.encode() if isinstance(text, str) else text
        capacity = 3 * len(data) + 4 if capacity is None else capacity
        scratch = self.scratch_bytes(len(data)) if scratch is None else scratch
        tokens, count = (ctypes.c_uint32 * capacity)(), _Size()
        given = (self._model, data, _Size(len(data)), special)
        results = (tokens, _Size(capacity), ctypes.byref(count))
        _check(_library().piq_encode(*given, *results, (ctypes.c_char * scratch)(), _Size(scratch)))
        return list(tokens[: count.value])

    def piece(self, token: int, starts_text: bool = False) -> bytes:
        text, size = ctypes.c_void_p(), _Size()
        results = (ctypes.byref(text), ctypes.byref(size))
        _check(_library().piq_decode(self._model, token, starts_text, *results))
        return ctypes.string_at(text, size.value)

    def decode(self, tokens: Sequence[int]) -> bytes:
        spoken = [token for token in tokens if self.piece(token)]
        return b"".join(self.piece(token, index == 0) for index, token in enumerate(spoken))
