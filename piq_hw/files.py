"""Where files live, and how to write them whole or not at all."""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from piq_hw.errors import InputError

SCRATCH_PREFIX = ".piq-hw-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LEAST_ROOM = 1 << 20


def cache_folder() -> Path:
    """The user's folder for builds and installed tools; `PIQ_HW_CACHE` moves it."""
    from platformdirs import user_cache_path

    folder = os.environ.get("PIQ_HW_CACHE") or user_cache_path("piq-hw")
    return Path(folder).expanduser().absolute()


def shipped(relative: str) -> Path:
    """A file from `sim/` or `firmware/`, which a wheel carries inside the package."""
    package = Path(__file__).parent
    installed = package / "_shipped"
    return (installed if installed.is_dir() else package.parent) / relative


class WriteError(OSError):
    """It names the place that the user knows, and not a scratch file."""


@contextmanager
def writing(place: Path) -> Iterator[None]:
    """Blame `place` for a full disk."""
    try:
        yield
    except OSError as error:
        if isinstance(error, WriteError) or error.errno not in _NO_ROOM:
            raise
        remedy = "Free some space there, and try again."
        raise WriteError(
            error.errno, f"cannot write {place}: {error.strerror}. {remedy}"
        ) from error


def require_room(folder: Path) -> None:
    """Fail as a write there would, if its disk is full or nearly so."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_LEAST_ROOM))
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise


@contextmanager
def replacing(path: Path, suffix: str = "", inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Give a scratch path that becomes `path` if the block ends without an error.

    `path` must end in `suffix`, and be none of the paths among `inputs`.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Name a file to write.")
    read = [Path(given) for given in inputs if isinstance(given, str | os.PathLike)]
    if path.exists() and any(given.exists() and given.samefile(path) for given in read):
        raise InputError(f"{path} is an input itself. Name another file to write.")
    destination = Path(os.path.realpath(path))
    if not destination.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist.")
    if not path.name.lower().endswith(suffix):
        raise InputError(f"{path} does not end in {suffix}. Name the output NAME{suffix}.")
    with writing(path), _scratch(destination.parent, path) as scratch:
        partial = Path(scratch, destination.name)
        yield partial
        with partial.open("r+b") as written:  # Some file systems only now find the disk full.
            os.fsync(written.fileno())
        partial.replace(destination)


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Give a scratch folder whose files move into `folder` if the block ends without an error.

    Other files there are kept.
    """
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Name a folder to write into.")
    with writing(folder), _scratch(nearest, folder) as scratch:
        new = Path(scratch, "new")
        new.mkdir()
        yield new
        moves = {path: folder / path.relative_to(new) for path in sorted(new.rglob("*"))}
        for source, place in moves.items():
            if place.exists() and place.is_dir() != source.is_dir():
                kind = "folder" if place.is_dir() else "file"
                raise InputError(f"cannot write {place}: a {kind} has that name.")
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            new.rename(folder)
            return
        with ExitStack() as undoing:  # Old files beside new ones would look like a whole folder.
            for number, (source, place) in enumerate(moves.items()):
                # A file of a new folder has gone with that.
                if source.exists() and not place.is_dir():
                    if os.path.lexists(place):
                        _move(place, Path(scratch, str(number)), undoing)
                    _move(source, place, undoing)
            undoing.pop_all()


def _move(source: Path, place: Path, undoing: ExitStack) -> None:
    undoing.callback(lambda: os.path.lexists(source) or place.replace(source))
    source.replace(place)


def _scratch(parent: Path, place: Path) -> "tempfile.TemporaryDirectory[str]":
    try:
        return tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=parent)
    except OSError as error:
        problem = f"cannot write {place}: {error.strerror}. Choose another place."
        raise WriteError(error.errno, problem) from error


def write_folder(folder: Path, texts: Mapping[str, str]) -> list[Path]:
    """Write all of `texts` into `folder` or none of them."""
    with filling(folder) as scratch:
        for name, text in texts.items():
            (scratch / name).write_text(text, encoding="utf-8", newline="\n")
    return [folder / name for name in texts]
