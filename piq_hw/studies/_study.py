"""What a study is given, and what it gives.

A study is a module with a docstring, whose first line `--list` shows, and a function
`run(settings: Settings) -> Result`. It takes all its randomness from `settings.random()`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from piq_hw.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = Mapping[str, Any]
"""Names, numbers and None, by column."""


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    model: str | None = None
    """None leaves the choice to the study."""
    text: Path | None = None
    """To score on."""
    calibration: Path | None = None
    """To tune on."""
    progress: Callable[[str, int, int], None] = lambda label, done, total: None

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def scored_text(self) -> Path:
        if self.text is None:
            raise InputError("this study needs a text to score on. Name a file with --text.")
        return self.text


@dataclass(frozen=True)
class Result:
    rows: Sequence[Row]
    """The table and the CSV. All have the same columns."""
    draw: Callable[["Figure"], None]
    """Fills an empty figure."""
    caption: str
    """What the numbers are, and how they were got."""


def where(rows: Iterable[Row], **wanted: object) -> list[Row]:
    return [row for row in rows if all(row[name] == value for name, value in wanted.items())]


def column(rows: Iterable[Row], name: str) -> list[Any]:
    return [row[name] for row in rows]


def distinct(rows: Iterable[Row], name: str) -> list[Any]:
    return list(dict.fromkeys(column(rows, name)))
