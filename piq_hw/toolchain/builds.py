"""Builds, kept in the user's cache folder by the content that they are made from."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from piq_hw.files import WriteError, cache_folder, writing


def cached_build(kind: str, inputs: Iterable[str | bytes], build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills from `inputs`. It appears whole, once, however many ask."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(hashlib.sha256(item.encode() if isinstance(item, str) else item).digest())
    folder = cache_folder() / kind / digest.hexdigest()[:24]
    if not folder.is_dir():
        with _locked(folder), writing(cache_folder()):
            if not folder.is_dir():
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                    partial = Path(scratch, "build")
                    partial.mkdir()
                    build(partial)
                    partial.rename(folder)
    return folder


def _locked(folder: Path) -> AbstractContextManager[object]:
    from filelock import FileLock  # Only a build pays for its import.

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(folder.with_suffix(".lock")).acquire()
    except OSError as error:
        raise WriteError(
            error.errno,
            f"cannot write the cache {cache_folder()}: {error.strerror}. "
            "Set PIQ_HW_CACHE to another folder.",
        ) from error
