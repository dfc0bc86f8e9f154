"""The MicroPython package of `firmware/micropython`, on the real interpreter."""

import struct
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import InputError, ToolError
from piq_hw.files import shipped
from piq_hw.runtime.image import Contents, Entry, ImagePlan, Matrix, least_page_bytes
from piq_hw.toolchain.programs import end_process, find_program, first_error

_PAGE_BYTES = 64 << 10
_PINNED_BYTES = 4 << 20
_SPARE_HEAP_BYTES = 16 << 20
_START = struct.Struct("<cI")


class Interpreter:
    """A process that has an image open. As on a board, it pins 4 MiB and pages the rest."""

    def __init__(
        self,
        contents: Contents,
        *,
        context: int = 0,
        cache: str = "float32",
        session_bytes: int = 0,
        after_each: Callable[[], None] = lambda: None,
    ) -> None:
        program = find_program("micropython")
        page_bytes = max(_PAGE_BYTES, least_page_bytes(contents.entries))
        plan = ImagePlan(*contents, page_bytes=page_bytes)
        image = np.zeros(plan.size, np.uint8)
        plan.write(image, after_each)
        # Twice, as an array is made from a bytearray of its size.
        heap = 2 * (plan.resident_bytes + page_bytes + session_bytes) + _SPARE_HEAP_BYTES
        with tempfile.NamedTemporaryFile(suffix=".piqi") as file:
            file.write(image.data)
            file.flush()
            server, pipe = shipped("firmware/micropython/server.py"), subprocess.PIPE
            arguments = (f"heapsize={heap}", server, file.name, context, cache, _PINNED_BYTES)
            self._process = subprocess.Popen(
                [program, "-X", *map(str, arguments)], stdin=pipe, stdout=pipe, stderr=pipe
            )
            weakref.finalize(self, end_process, self._process)
            self._reply()

    def ask(self, kind: bytes, data: NDArray[Any] | None = None) -> NDArray[np.float32]:
        """`server.py` has the kinds."""
        assert self._process.stdin
        payload = b"" if data is None else data.tobytes()
        with suppress(BrokenPipeError):
            self._process.stdin.write(_START.pack(kind, len(payload)) + payload)
            self._process.stdin.flush()
        return np.frombuffer(self._reply(), "<f4").copy()

    def _reply(self) -> bytes:
        assert self._process.stdout and self._process.stderr
        start = self._process.stdout.read(_START.size)
        if len(start) < _START.size or start[:1] not in b"ke":
            log = (start + self._process.stdout.read() + self._process.stderr.read()).decode()
            raise ToolError(f"MicroPython stopped: {first_error(log)}")
        kind, size = _START.unpack(start)
        data = self._process.stdout.read(size)
        if kind == b"e":
            raise InputError(f"{data.decode().removesuffix('.')}.")
        return data


class MicroPythonProduct:
    """One matrix, in an interpreter of its own."""

    def __init__(self, matrix: Matrix) -> None:
        has_gain = matrix.transform.gain is not None
        entry = Entry(matrix.shape, matrix.format, lambda: matrix, has_gain)
        self._interpreter = Interpreter(Contents([entry]), session_bytes=16 * sum(matrix.shape))
        self._lock = threading.Lock()

    def __call__(self, x: NDArray[np.float32], threads: int) -> NDArray[np.float32]:
        with self._lock:
            return self._interpreter.ask(b"m", x)
