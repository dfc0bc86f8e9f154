"""Tables as CSV files, and their figures as text."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

_FORMULA_STARTS = ("=", "+", "-", "@")


def figure_text(value: float) -> str:
    """Four digits, or all whole ones."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """All rows have the first one's columns. None is an empty cell."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, rows[0]))
        writer.writerows([_cell(row.get(name)) for name in rows[0]] for row in rows)


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
