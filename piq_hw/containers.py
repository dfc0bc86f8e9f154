"""Tell files apart by their first bytes, and find the tensors in a safetensors container."""

import json
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open

from piq_hw.errors import InputError, missing_file

LENGTH_BYTES = 8
"""A safetensors file starts with the length of its JSON header."""

GGUF_MAGIC = b"GGUF"
PICKLE_REFUSAL = "is a pickle, which could run code and is never loaded. Convert it to safetensors."
_FOREIGN = {
    b"version https://git-lfs": "is a Git LFS pointer, not the file itself. Run `git lfs pull`.",
    GGUF_MAGIC: "is a GGUF file. Give it to `piq-hw quantize`, under a name that ends in .gguf.",
}


@dataclass(frozen=True)
class Entry:
    """Where a tensor lies."""

    path: Path
    dtype: str
    """As safetensors names it."""
    shape: tuple[int, ...]
    start: int
    stop: int


@dataclass(frozen=True)
class Container:
    header: bytes
    """All that comes before the first tensor."""
    metadata: dict[str, str]
    entries: dict[str, Entry]
    """In the order of the file."""


def refuse_foreign(path: Path, expected: bytes | None = None) -> None:
    """Refuse a file that is missing or empty, or that only poses as weights."""
    if not path.exists():
        raise missing_file(path)
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Check the path.")
    with path.open("rb") as file:
        start = file.read(128)
    if not start:
        raise InputError(f"{path} is empty. Get a sound copy.")
    for magic, problem in _FOREIGN.items():
        if start.startswith(magic) and magic != expected:
            raise InputError(f"{path} {problem}")
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise InputError(f"{path} is a web page. Download the file itself, not the page about it.")
    if _is_pickle(start):
        raise InputError(f"{path} {PICKLE_REFUSAL}")


def _is_pickle(start: bytes) -> bool:
    if start.startswith(b"PK\3\4"):
        return b"/data.pkl" in start  # PyTorch's archive
    # A llama2.c width of 640, or a header's length, can begin with the same two bytes.
    other_format = start[2:4] == b"\0\0" or start[4:9] == b"\0\0\0\0{"
    return start[:2] in (b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5") and not other_format


def read_container(path: Path) -> Container:
    """Read only the header, and check it against the file's size."""
    refuse_foreign(path)
    try:
        # The library checks the header, but does not tell where the tensors lie.
        with safe_open(path, "numpy"):
            pass
    except SafetensorError as error:
        raise InputError(f"{path} is cut short or damaged ({error}). Get a sound copy.") from error
    with path.open("rb") as file:
        length = file.read(LENGTH_BYTES)
        text = file.read(int.from_bytes(length, "little"))
    tensors, base = json.loads(text), len(length + text)
    metadata = tensors.pop("__metadata__", None) or {}
    entries = {
        name: Entry(path, t["dtype"], tuple(t["shape"]), *(base + at for at in t["data_offsets"]))
        for name, t in sorted(tensors.items(), key=lambda item: item[1]["data_offsets"])
    }
    return Container(length + text, metadata, entries)
