"""ggml's quantizers and products, from the libraries that llama-cpp-python builds."""

import ctypes
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType
from numpy.typing import NDArray

from piq_hw.toolchain.programs import require_module

_GRAPH_ROOM = 1 << 24


class _ContextOptions(ctypes.Structure):
    _fields_ = (("bytes", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool))


@cache
def _library() -> ctypes.CDLL:
    require_module("llama_cpp")
    return ctypes.CDLL(
        str(next(p for p in (files("llama_cpp") / "lib").iterdir() if "libggml-cpu." in p.name))
    )


def _call(name: str, *arguments: Any) -> Any:
    """Every result is taken as a pointer, so every pointer argument is one already."""
    function = getattr(_library(), f"ggml_{name}")
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def _matrix(context: c_void_p, kind: GGMLQuantizationType, rows: int, columns: int) -> Any:
    return _call("new_tensor_2d", context, c_int(kind), c_int64(columns), c_int64(rows))


def quantize_rows(kind: str, weights: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Without an importance matrix. Each row is a whole number of the type's blocks."""
    chosen, (rows, columns) = GGMLQuantizationType[kind], weights.shape
    block, block_bytes = GGML_QUANT_SIZES[chosen]
    weights = np.ascontiguousarray(weights, np.float32)
    packed = np.zeros((rows, columns // block * block_bytes), np.uint8)
    source, target = c_void_p(weights.ctypes.data), c_void_p(packed.ctypes.data)
    extent = (c_int64(0), c_int64(rows), c_int64(columns))
    _call("quantize_chunk", c_int(chosen), source, target, *extent, None)
    return packed


class GgmlProduct:
    """`repeats` products as one graph, each with its rounding of the input, as llama.cpp has them.

    The weights go to ggml's repacking buffer if that takes their type on this CPU.
    """

    def __init__(
        self,
        kind: str,
        weights: NDArray[np.float32],
        x: NDArray[np.float32],
        repeats: int,
    ) -> None:
        chosen, (self._rows, columns) = GGMLQuantizationType[kind], weights.shape
        packed = quantize_rows(kind, weights)
        self._backend = _call("backend_cpu_init")
        device = _call("backend_get_device", self._backend)
        for buffer_type in _buffer_types(device):
            own, rest = (_call("init", _ContextOptions(_GRAPH_ROOM, None, True)) for _ in range(2))
            matrix = _matrix(own, chosen, self._rows, columns)
            vector = _matrix(rest, GGMLQuantizationType.F32, 1, columns)
            self._outputs = [_call("mul_mat", rest, matrix, vector) for _ in range(repeats)]
            self._held = [own, rest, _call("backend_alloc_ctx_tensors_from_buft", own, buffer_type)]
            if (_call("backend_dev_supports_op", device, self._outputs[0]).value or 0) & 0xFF:
                break
            self._free()
        self._held.append(_call("backend_alloc_ctx_tensors", rest, self._backend))
        for tensor, data in ((matrix, packed), (vector, x)):
            _call(
                "backend_tensor_set",
                tensor,
                c_void_p(data.ctypes.data),
                c_size_t(0),
                c_size_t(data.nbytes),
            )
        self._graph = _call("new_graph", rest)
        for output in self._outputs:
            _call("build_forward_expand", self._graph, output)

    def __call__(self, threads: int) -> NDArray[np.float32]:
        _call("backend_cpu_set_n_threads", self._backend, c_int(threads))
        _call("backend_graph_compute", self._backend, self._graph)
        y = np.empty(self._rows, np.float32)
        _call(
            "backend_tensor_get",
            self._outputs[-1],
            c_void_p(y.ctypes.data),
            c_size_t(0),
            c_size_t(y.nbytes),
        )
        return y

    def close(self) -> None:
        self._free()
        _call("backend_free", self._backend)

    def _free(self) -> None:
        for number, held in enumerate(self._held):
            _call("free" if number < 2 else "backend_buffer_free", held)


def _buffer_types(device: c_void_p) -> list[c_void_p]:
    name = c_char_p(b"ggml_backend_dev_get_extra_bufts")
    address = _call("backend_reg_get_proc_address", _call("backend_cpu_reg"), name).value
    extra = ctypes.CFUNCTYPE(ctypes.POINTER(c_void_p), c_void_p)(address)(device)
    types: list[c_void_p] = []
    while extra[len(types)]:
        types.append(c_void_p(extra[len(types)]))
    return [*types, _call("backend_cpu_buffer_type")]
