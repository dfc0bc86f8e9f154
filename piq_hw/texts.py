"""Users' text files, which read the same whichever editor saved them."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from piq_hw.errors import InputError, missing_file

MAX_SETTINGS_BYTES = 100_000_000
"""Of a file that is read whole: a configuration, an index or a tokenizer."""
_STRAY_ZEROS = 2


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Without a byte order mark, and with a line feed at each line's end."""
    other_encoding = InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    try:
        with path.open("rb") as file:
            # UTF-16 without its mark would decode, to other text.
            if file.peek()[:256].count(0) > _STRAY_ZEROS:
                raise other_encoding
            with io.TextIOWrapper(file, encoding="utf-8-sig") as text:
                yield text
    except UnicodeDecodeError as error:
        raise other_encoding from error
    except FileNotFoundError as error:
        raise missing_file(path) from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Name a text file.") from error


def read_text(path: Path, most_bytes: int = MAX_SETTINGS_BYTES) -> str:
    refuse_larger(path, most_bytes)
    with open_text(path) as file:
        return file.read()


def refuse_larger(path: Path, most_bytes: int = MAX_SETTINGS_BYTES) -> None:
    if path.is_file() and path.stat().st_size > most_bytes:
        raise InputError(
            f"{path} is over {most_bytes / 1e6:g} MB, too large for such a file. Check the path."
        )
