"""Users' text files, which read the same whichever editor saved them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from piq_hw.errors import InputError


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Without a byte order mark, and with a line feed at each line's end."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Convert it.") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Name a text file.") from error


def plain_utf8(path: Path) -> bytes:
    with open_text(path) as file:
        return file.read().encode()
