"""A report's files, by their suffixes."""

import json
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from piq_hw.checkpoints.huggingface import JSON_FILES
from piq_hw.cost.quality import gaussian_error
from piq_hw.errors import InputError
from piq_hw.exploration.bases import explain_bases
from piq_hw.exploration.results import Exploration, Point
from piq_hw.files import replacing
from piq_hw.formats.catalogue import get_format
from piq_hw.report.page import page_text
from piq_hw.simulation import Simulation
from piq_hw.tables import write_csv

Result = Exploration | Simulation


def _write_html(result: Exploration, path: Path) -> None:
    path.write_text(page_text(result), encoding="utf-8", newline="\n")


def _write_csv(result: Exploration, path: Path) -> None:
    write_csv(path, [p.row() | {"commands": " && ".join(p.commands)} for p in result.points])


def _write_json(result: Exploration, path: Path) -> None:
    path.write_text(json.dumps(result.as_dict(), allow_nan=False) + "\n", encoding="utf-8")


_WRITERS = {".html": _write_html, ".htm": _write_html, ".csv": _write_csv, ".json": _write_json}


def write_report(result: Result, *paths: str | os.PathLike[str]) -> None:
    """Write what `explore` or `simulate` gave as `.html`, `.csv` or `.json` files."""
    with reporting(*paths) as write:
        write(result)


@contextmanager
def reporting(
    *paths: str | os.PathLike[str], inputs: Collection[object] = ()
) -> Iterator[Callable[[Result], None]]:
    """As `write_report`, but a bad path is refused before the result is worked out."""
    for path in map(Path, paths):
        if path.suffix.lower() not in _WRITERS:
            raise InputError(f"{path} names no kind of report. End it in .html, .csv or .json.")
        if path.name in JSON_FILES and path.exists():
            raise InputError(f"{path} is a checkpoint's file. Name another file to write.")
    with ExitStack() as stack:
        files = [
            (stack.enter_context(replacing(path, "", inputs)), path.suffix)
            for path in map(Path, paths)
        ]

        def write(result: Result) -> None:
            for partial, suffix in files:
                own = result if isinstance(result, Exploration) else _one_design(result)
                _WRITERS[suffix.lower()](own, partial)

        yield write


def _one_design(result: Simulation) -> Exploration:
    point = Point.of(
        result,
        format=result.format,
        head_format=result.head_format,
        kl=result.estimated_kl,
        weight_error=gaussian_error(get_format(result.format).levels),
        meets_constraints=result.fits,
        commands=[result.verilog_command] if result.verilog_command and result.fits else [],
    )
    notes = []
    if result.rtl_cycles is not None:
        notes.append(
            f"The simulated Verilog took {result.rtl_cycles:,} cycles, against {result.cycles:,} "
            f"predicted, and had {result.mismatches:,} mismatches with the reference."
        )
    bases = explain_bases([point])
    return Exploration(
        model=result.model, context=result.context, points=[point], bases=bases, notes=notes
    )
