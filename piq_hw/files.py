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


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Give a scratch folder whose files move into `folder` if the block ends without an error.

    Other files there are kept.
    """
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Name a folder to write into.")
    with tempfile.TemporaryDirectory(prefix=".piq-hw-", dir=nearest) as name:
        scratch = Path(name)
        yield scratch
        moves = {path: folder / path.relative_to(scratch) for path in sorted(scratch.rglob("*"))}
        for source, place in moves.items():
            if place.exists() and place.is_dir() != source.is_dir():
                kind = "folder" if place.is_dir() else "file"
                raise InputError(f"cannot write {place}: a {kind} has that name.")
        for source, place in moves.items():
            if source.is_file():
                place.parent.mkdir(parents=True, exist_ok=True)
                source.replace(place)


def write_folder(folder: Path, texts: Mapping[str, str]) -> list[Path]:
    """Write all of `texts` into `folder` or none of them."""
    with filling(folder) as scratch:
        for name, text in texts.items():
            (scratch / name).write_text(text, encoding="utf-8", newline="\n")
    return [folder / name for name in texts]
