"""Matrices that belong to no model: any `.safetensors`, `.npy` or `.npz`."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from tokenize import TokenError
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from piq_hw.checkpoints.checkpoint import Checkpoint
from piq_hw.checkpoints.stored import entry_weights, not_floats, refuse_quantized, weight_entries
from piq_hw.containers import PICKLE_REFUSAL, refuse_foreign
from piq_hw.errors import InputError
from piq_hw.families.registry import bare_spec
from piq_hw.formats.weights import Weights


def open_safetensors(path: Path) -> Checkpoint:
    entries = weight_entries(path)
    refuse_quantized(entries)
    return _bare(path, [entry_weights(name, entry) for name, entry in entries.items()])


def open_npy(path: Path) -> Checkpoint:
    refuse_foreign(path)
    name = path.stem.encode(errors="replace").decode()  # A file's name need not be UTF-8.
    with _damage_refused(path), path.open("rb") as file:
        shape = _array_shape(path, name, file, path.stat().st_size)

    def fetch(rows: slice) -> NDArray[Any]:
        return np.asarray(np.load(path, mmap_mode="r")[rows])

    return _bare(path, [Weights(name, shape, fetch)])


def open_npz(path: Path) -> Checkpoint:
    refuse_foreign(path)
    lock = Lock()

    @lru_cache(maxsize=1)  # A compressed member can only be read whole.
    def read(member: str) -> NDArray[Any]:
        with _damage_refused(path), ZipFile(path) as archive, archive.open(member) as file:
            return np.atleast_1d(npy.read_array(file, allow_pickle=False))

    def fetch(member: str, rows: slice) -> NDArray[Any]:
        with lock:
            return read(member)[rows]

    tensors = []
    with _damage_refused(path), ZipFile(path) as archive:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            with archive.open(member) as file:
                shape = _array_shape(path, name, file, member.file_size)
            tensors.append(Weights(name, shape, partial(fetch, member.filename)))
    return _bare(path, tensors)


def _bare(path: Path, tensors: list[Weights]) -> Checkpoint:
    weights = {tensor.name: tensor for tensor in tensors}
    specs = [bare_spec(name, tensor.shape) for name, tensor in weights.items()]
    if all(spec.role == "array" for spec in specs):
        raise InputError(f"{path} holds no matrix. Give 2-D arrays, [rows, columns].")
    return Checkpoint(None, specs, lambda: weights)


def _array_shape(path: Path, name: str, file: IO[bytes], size: int) -> tuple[int, ...]:
    old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise InputError(f"{name!r} in {path} {PICKLE_REFUSAL}")
    if dtype.kind != "f":
        raise not_floats(path, name, dtype)
    if size < file.tell() + math.prod(shape) * dtype.itemsize:
        raise EOFError(f"{name!r} is incomplete")
    return shape


@contextmanager
def _damage_refused(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    # ZipFile raises RuntimeError for a member that is encrypted, or packed by an unknown method.
    except (ValueError, EOFError, TokenError, BadZipFile, RuntimeError, zlib.error) as error:
        raise InputError(f"{path} is cut short or damaged ({error}). Get a sound copy.") from error
