"""Where the runtime runs: in this process, in QEMU or in wasmtime. All share memory with NumPy."""

import atexit
import ctypes
import mmap
import os
import platform
import subprocess
import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import InputError, ToolError
from piq_hw.runtime import builds
from piq_hw.runtime.layout import LINE_BYTES, OPERATIONS, REQUEST
from piq_hw.runtime.names import split_backend
from piq_hw.toolchain.programs import end_process, find_program, first_error, require_module

_FIELDS = {name: number for number, name in enumerate(REQUEST.names or ())}
_HUGE_PAGE = 1 << 21


@dataclass(frozen=True)
class Buffer:
    address: int
    """As the machine sees it."""
    data: NDArray[np.uint8]


class Machine(ABC):
    """One caller at a time. Keep a buffer for as long as its address is in use."""

    def __init__(self) -> None:
        request = self.allocate(REQUEST.itemsize)
        self._request, self._fields = request.address, request.data.data.cast("Q")

    @abstractmethod
    def allocate(self, size: int) -> Buffer:
        """Zeros, aligned to a line."""

    @abstractmethod
    def _invoke(self, request: int) -> int: ...

    def call(self, operation: str, **fields: int) -> int:
        """Fields that are not given keep their last values."""
        for name, value in fields.items():
            self._fields[_FIELDS[name]] = value
        self._fields[0] = OPERATIONS.index(operation)
        if status := self._invoke(self._request):
            raise InputError(f"{self._text('status_text', status)}.")
        return self._fields[_FIELDS["result"]]

    def holding(self, data: bytes) -> Buffer:
        buffer = self.allocate(len(data))
        buffer.data.data[:] = data
        return buffer

    def kernels(self) -> list[str]:
        """Those that this machine runs, the fastest first."""
        names: list[str] = []
        while name := self._text("kernels", len(names)):
            names.append(name)
        return names

    def _text(self, operation: str, number: int) -> str:
        text = self.allocate(256)
        self.call(operation, count=number, output=text.address)
        return text.data.tobytes().partition(b"\0")[0].decode()


@cache
def _native_entry() -> Any:
    entry = ctypes.CDLL(str(builds.native_library())).piq_host_call
    entry.argtypes = [ctypes.c_void_p]
    return entry


class NativeMachine(Machine):
    def allocate(self, size: int) -> Buffer:
        # Huge pages fill faster and spare the products most misses of the address cache.
        alignment = _HUGE_PAGE if size >= _HUGE_PAGE else LINE_BYTES
        if alignment == _HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE"):
            try:
                pages = mmap.mmap(-1, size + alignment, mmap.MAP_PRIVATE)
            except OSError as error:
                raise InputError(
                    f"there is no memory for {size / 1e6:,.0f} MB. "
                    "Use a shorter context or a smaller model."
                ) from error
            with suppress(OSError):
                pages.madvise(mmap.MADV_HUGEPAGE)
            whole = np.frombuffer(pages, np.uint8)
        else:
            whole = np.zeros(size + alignment, np.uint8)
        start = -whole.ctypes.data % alignment
        return Buffer(whole.ctypes.data + start, whole[start : start + size])

    def _invoke(self, request: int) -> int:
        status: int = _native_entry()(request)
        return status


class EmulatedArm(Machine):
    """QEMU's own `QEMU_CPU` chooses the core."""

    _ARENA_ROOM = 1 << 32

    def __init__(self, image_bytes: int = 0, command: Sequence[str] = ()) -> None:
        room = image_bytes + self._ARENA_ROOM
        command = command or [find_program("qemu-aarch64"), str(builds.arm_server())]
        # In a file on a full disk, touching a page would end this process.
        with os.fdopen(os.memfd_create("piq-hw"), "r+b") as file:
            os.ftruncate(file.fileno(), room)
            self._memory = np.frombuffer(mmap.mmap(file.fileno(), room), np.uint8)
            pipe, shared = subprocess.PIPE, file.fileno()
            self._process = subprocess.Popen(
                [*command, str(shared)], 0, stdin=pipe, stdout=pipe, stderr=pipe, pass_fds=[shared]
            )
        weakref.finalize(self, end_process, self._process)
        self._base, self._used = int.from_bytes(self._read(8), "little"), 0
        super().__init__()

    def allocate(self, size: int) -> Buffer:
        start = self._used
        self._used += size + -size % LINE_BYTES
        if self._used > len(self._memory):
            raise InputError("the emulator has 4 GiB beside the weights. Use a shorter context.")
        return Buffer(self._base + start, self._memory[start : start + size])

    def _invoke(self, request: int) -> int:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"\0")
        return self._read(1)[0]

    def _read(self, size: int) -> bytes:
        assert self._process.stdout and self._process.stderr
        if reply := self._process.stdout.read(size):
            return reply
        raise ToolError(f"QEMU stopped: {first_error(self._process.stderr.read().decode())}")


@cache
def _compiled_wasm(metered: bool) -> tuple[Any, Any]:
    require_module("wasmtime")
    import wasmtime

    config = wasmtime.Config()
    config.cache = True
    config.consume_fuel = metered
    engine = wasmtime.Engine(config)
    module = wasmtime.Module.from_file(engine, builds.wasm_module())
    # Their destructors fail noisily once the interpreter has begun to end.
    atexit.register(engine.close)
    atexit.register(module.close)
    return engine, module


class WasmMachine(Machine):
    _PAGE = 1 << 16

    def __init__(self, metered: bool = False) -> None:
        engine, module = _compiled_wasm(metered)
        import wasmtime

        self._store = wasmtime.Store(engine)
        self._exports: Any = wasmtime.Instance(self._store, module, []).exports(self._store)
        super().__init__()

    def allocate(self, size: int) -> Buffer:
        memory, pages = self._exports["memory"], -(-size // self._PAGE)
        if (memory.size(self._store) + pages) * self._PAGE >= 1 << 32:
            raise InputError("the model needs more than WebAssembly's 4 GiB. Use a smaller one.")
        # wasmtime reserves all 4 GiB at once, so growing moves nothing.
        start = memory.grow(self._store, pages) * self._PAGE
        window = memory.get_buffer_ptr(self._store, size, start)
        window.store = self._store
        return Buffer(start, np.frombuffer(window, np.uint8))

    def _invoke(self, request: int) -> int:
        status: int = self._exports["piq_host_call"](self._store, request)
        return status


def open_machine(backend: str, image_bytes: int = 0) -> tuple[Machine, str]:
    """The machine and kernels of a back end. `native:avx2` names the kernels too."""
    name, kernels = split_backend(backend)
    machine: Machine
    if name == "wasm":
        machine = WasmMachine()
    elif name == "neon" and platform.machine() not in ("aarch64", "arm64"):
        machine = EmulatedArm(image_bytes)
    else:
        machine = NativeMachine()
    available = ["scalar"] if name == "scalar" else machine.kernels()
    kernels = kernels.lower() or available[0]
    if kernels not in available:
        raise InputError(
            f"{name} has no kernels {kernels!r} here. Choose from {', '.join(available)}."
        )
    return machine, kernels
