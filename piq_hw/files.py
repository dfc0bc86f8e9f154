"""Where files live, and how to write them whole or not at all."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from piq_hw.errors import InputError


def cache_folder() -> Path:
    """The user's folder for builds and installed tools; `PIQ_HW_CACHE` moves it."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("PIQ_HW_CACHE") or user_cache_path("piq-hw")).absolute()


def shipped(relative: str) -> Path:
    """A file from `sim/` or `firmware/`, which a wheel carries inside the package."""
    package = Path(__file__).parent
    installed = package / "_shipped"
    return (installed if installed.is_dir() else package.parent) / relative


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path that becomes `path` if the block ends without an error."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Name a file to write.")
    destination = path.resolve()
    if not destination.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist.")
    with tempfile.TemporaryDirectory(prefix=".piq-hw-", dir=destination.parent) as scratch:
        partial = Path(scratch, destination.name)
        yield partial
        partial.replace(destination)


def write_folder(folder: Path, texts: Mapping[str, str]) -> list[Path]:
    """Write all of `texts` into `folder` or none of them. Other files there are kept."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder to write into.")
    for name in texts:
        if (folder / name).is_dir():
            raise InputError(f"cannot write {folder / name}: a folder has that name.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".piq-hw-", dir=folder) as scratch:
        for name, text in texts.items():
            Path(scratch, name).write_text(text, encoding="utf-8", newline="\n")
        return [Path(scratch, name).replace(folder / name) for name in texts]
