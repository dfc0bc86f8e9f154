"""From what a user names to the reader for it."""

import os
from pathlib import Path

import msgspec

from piq_hw.checkpoints import bare
from piq_hw.checkpoints.checkpoint import Checkpoint
from piq_hw.checkpoints.huggingface import INDEX, is_whole_model, open_repository, read_json
from piq_hw.checkpoints.llama2c import open_llama2c
from piq_hw.checkpoints.llama2c_tokenizer import convert_tokenizer
from piq_hw.checkpoints.repositories import CONFIG, HUB_NAME, Folder, Hub
from piq_hw.containers import GGUF_MAGIC, refuse_foreign
from piq_hw.errors import InputError
from piq_hw.texts import read_text


def _open_safetensors(path: Path) -> Checkpoint:
    if is_whole_model(path):
        return open_repository(Folder(path.parent), path)
    return bare.open_safetensors(path)


def _open_gguf(path: Path) -> Checkpoint:
    from piq_hw.checkpoints.gguf.reader import open_gguf  # Only these files pay for its import.

    return open_gguf(path)


_READERS = {
    ".safetensors": _open_safetensors,
    ".gguf": _open_gguf,
    ".npy": bare.open_npy,
    ".npz": bare.open_npz,
    ".bin": open_llama2c,
}
_LEAST_FILLED = 0.95
"""Of a vocabulary, by its tokenizer. Models pad theirs a little, to a round number."""
_FILE_SUFFIXES = (*_READERS, ".piq", ".json", ".pt", ".pth")


def open_checkpoint(source: str | os.PathLike[str]) -> Checkpoint:
    """Open a path, or a name on the hub if there is no such path."""
    path = Path(source)
    suffix = path.suffix.lower()
    if source == "":
        raise InputError("the model's name is empty. Give a path or a name on the hub.")
    if path.is_dir():
        return open_repository(Folder(path))
    named = isinstance(source, str) and HUB_NAME.fullmatch(source)
    if named and suffix not in _FILE_SUFFIXES and not path.exists():
        return open_repository(Hub(str(source)))
    refuse_foreign(path, expected=GGUF_MAGIC if suffix == ".gguf" else None)
    if path.name in (CONFIG, INDEX):
        return open_repository(Folder(path.parent))
    if suffix not in _READERS:
        raise InputError(
            f"{path} is no kind of file that holds a model. "
            f"Give a folder, or a name that ends in {', '.join(_READERS)} or .piq."
        )
    return _READERS[suffix](path)


class _Pieces(msgspec.Struct):
    vocab: dict[str, int] | list[object]


class _Added(msgspec.Struct):
    id: int


class _Tokenizer(msgspec.Struct):
    model: _Pieces
    added_tokens: list[_Added] = []


def read_tokenizer(path: Path, vocabulary: int) -> bytes:
    """A `tokenizer.json`, from one or from llama2.c's `.bin`."""
    if path.suffix.lower() != ".json":
        return convert_tokenizer(path, vocabulary)
    try:
        described = msgspec.convert(read_json(path), _Tokenizer)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{path} describes no tokenizer. Give the model's tokenizer.json."
        ) from error
    count = max([len(described.model.vocab), *(added.id + 1 for added in described.added_tokens)])
    if not _LEAST_FILLED * vocabulary <= count <= vocabulary:
        raise InputError(
            f"{path} has {count:,} tokens, and the model {vocabulary:,}. Give its own."
        )
    return read_text(path).encode()
