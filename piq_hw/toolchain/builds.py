"""Builds, kept in the user's cache folder by the content that they are made from."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from piq_hw.files import cache_folder


def cached_build(kind: str, inputs: Iterable[str | bytes], build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills from `inputs`. It appears whole, once, however many ask."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(hashlib.sha256(item.encode() if isinstance(item, str) else item).digest())
    folder = cache_folder() / kind / digest.hexdigest()[:24]
    if not folder.is_dir():
        from filelock import FileLock  # Only a build pays for its import.

        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                    partial = Path(scratch, "build")
                    partial.mkdir()
                    build(partial)
                    partial.rename(folder)
    return folder
