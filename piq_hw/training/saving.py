"""What a run has learnt so far, kept in the cache folder so that the same command resumes."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from safetensors.torch import load, save

from piq_hw.errors import InputError
from piq_hw.files import cache_folder, replacing


class Saves:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.resumed = any(folder.glob("*.safetensors"))

    def get(self, name: str) -> dict[str, torch.Tensor] | None:
        path = self._folder / f"{name}.safetensors"
        return load(path.read_bytes()) if path.exists() else None

    def put(self, name: str, tensors: Mapping[str, torch.Tensor]) -> None:
        with replacing(self._folder / f"{name}.safetensors") as partial:
            partial.write_bytes(save({key: t.detach().cpu() for key, t in tensors.items()}))


@contextmanager
def saving(inputs: Iterable[bytes]) -> Iterator[Saves]:
    """The saves of the run with these inputs. They go once it has ended, or cannot end."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(hashlib.sha256(item).digest())
    folder = cache_folder() / "training" / digest.hexdigest()[:24]
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder.with_suffix(".lock")).acquire(blocking=False)
    except Timeout as error:
        raise InputError("the same training is already running. Wait for it to end.") from error
    with lock:
        folder.mkdir(exist_ok=True)
        try:
            yield Saves(folder)
        except InputError:
            shutil.rmtree(folder)
            raise
        shutil.rmtree(folder)
