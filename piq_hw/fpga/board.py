"""A simulated board: the accelerator's Verilog, its memories and its C driver."""

import ctypes
import math
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_bool, c_char_p, c_int, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import ToolError
from piq_hw.fpga.builds import build_board
from piq_hw.hardware import registers
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.registers import Register
from piq_hw.hardware.stream import Bytes, Codes

_PATIENCE = 1 << 20
"""Cycles without a transfer, beyond the memory's own, after which the accelerator is hung."""
_SIGNATURES = {
    "open": (c_void_p, [c_void_p]),
    "close": (None, [c_void_p]),
    "read": (c_uint32, [c_void_p, c_uint32]),
    "write": (None, [c_void_p, c_uint32, c_uint32]),
    "load": (c_int, [c_void_p] * 4),
    "multiply": (c_int, [c_void_p, c_uint32, c_uint32, c_uint32, c_void_p, c_void_p]),
    "fault": (c_char_p, [c_void_p]),
    "trace": (c_bool, [c_void_p, c_char_p, c_uint64]),
    "end_trace": (c_bool, [c_void_p]),
}


def _record(*fields: int) -> "ctypes.Array[c_uint64]":
    return (c_uint64 * len(fields))(*fields)


class SimulatedBoard:
    """Its memory has the rate and the latencies that `accelerator` was sized for."""

    hook: tuple[int, int]
    """The driver's function and its argument, for the runtime; set by `load`."""

    def __init__(self, accelerator: Accelerator, library: Path | None = None) -> None:
        self.accelerator = own = accelerator
        self._library = ctypes.CDLL(str(library or build_board(accelerator)))
        period = own.cycles_per_beat.as_integer_ratio()
        patience = _PATIENCE + math.ceil(own.cycles_per_beat)
        settings = _record(own.ports, own.latency, *period, own.vector_latency, patience)
        self._handle = self._function("open")(settings)
        weakref.finalize(self, self._function("close"), self._handle)

    def load(self, image: Bytes, vector_bytes: int) -> None:
        """Put a weight image in the memory, and open the driver on it."""
        self.vectors, self.image = np.zeros(vector_bytes, np.uint8), image
        # Every address bit that the design has takes part.
        high = (1 << self.accelerator.address_bits) - (1 << 32)
        self.weights_address = high + self.accelerator.stripe_bytes
        self.vectors_address = (high >> 33 << 32) + (1 << 31)
        hook = _record(*[0] * 8)
        self._check(
            self._function("load")(
                self._handle,
                _record(self.weights_address, image.ctypes.data, len(image)),
                _record(self.vectors_address, self.vectors.ctypes.data, vector_bytes),
                hook,
            )
        )
        self.hook = hook[0], hook[1]
        self.take_cycles()  # The driver began with an abort, which counts as work.

    def multiply(self, matrix: int, rows: int, activations: Codes) -> NDArray[np.float32]:
        sums, vector = np.empty(rows, np.float32), np.ascontiguousarray(activations)
        arguments = (matrix, rows, len(vector), vector.ctypes.data, sums.ctypes.data)
        self._check(self._function("multiply")(self._handle, *arguments))
        return sums

    def read(self, register: Register) -> int:
        return int(self._function("read")(self._handle, register.offset))

    def write(self, register: Register, value: int) -> None:
        self._function("write")(self._handle, register.offset, value)

    def take_cycles(self) -> int:
        """The accelerator's own count of its busy cycles, since the last call."""
        cycles = self.read(registers.BUSY_CYCLES)
        self.write(registers.COMMAND, registers.COMMAND.pack(clear_counters=1))
        return cycles

    def raise_fault(self) -> None:
        if fault := self._function("fault")(self._handle):
            raise ToolError(f"the simulation stopped: {fault.decode()}.")

    @contextmanager
    def tracing(self, path: Path, cycles: int) -> Iterator[None]:
        """Needs a library that was built with waves."""
        if not self._function("trace")(self._handle, os.fsencode(path), cycles):
            raise ToolError("cannot open the trace.")
        try:
            yield
        finally:
            whole = self._function("end_trace")(self._handle)
        if not whole:
            raise ToolError("cannot write the trace; the disk may be full.")

    def _check(self, status: int) -> None:
        self.raise_fault()
        if status:
            raise ToolError(f"the accelerator's driver refused its input, with status {status}.")

    def _function(self, name: str) -> Any:
        function = getattr(self._library, f"board_{name}")
        function.restype, function.argtypes = _SIGNATURES[name]
        return function
