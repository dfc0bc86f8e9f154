"""Finding studies by name, and writing their files."""

import ast
import os
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from piq_hw.errors import InputError, unknown_name
from piq_hw.files import filling
from piq_hw.studies._study import Result, Row, Settings
from piq_hw.tables import write_csv
from piq_hw.toolchain.programs import require_module

_FIGURE_INCHES = (11, 4.5)


@dataclass(frozen=True)
class Study:
    name: str
    seed: int
    caption: str
    rows: list[Row]
    files: list[Path]


def list_studies() -> dict[str, str]:
    """Each name, with what the study shows."""
    return {name: _summary(name) for name in _names()}


def run_study(
    name: str,
    output: str | os.PathLike[str] | None = None,
    *,
    seed: int = 0,
    model: str | None = None,
    text: str | os.PathLike[str] | None = None,
    calibrate: str | os.PathLike[str] | None = None,
    progress: Callable[[str, int, int], None] = lambda label, done, total: None,
) -> Study:
    """Run a study. With the folder `output`, also write `NAME.csv` and `NAME.png` there."""
    known = name.lower().replace("_", "-")
    if known not in _names():
        raise unknown_name("study", name, _names())
    if seed < 0:
        raise InputError(f"seed is {seed}. Give 0 or more.")
    texts = [None if path is None else Path(path) for path in (text, calibrate)]
    for path in texts:
        if path and not path.is_file():
            raise InputError(f"{path} is not a file. Name a UTF-8 text.")
    settings = Settings(seed, model, texts[0], texts[1], progress)
    if output is None:
        result = _module(known).run(settings)
        return Study(known, seed, result.caption, list(result.rows), [])
    require_module("matplotlib")
    table, plot = f"{known}.csv", f"{known}.png"
    with filling(Path(output)) as scratch:
        result = _module(known).run(settings)
        write_csv(scratch / table, result.rows)
        _write_plot(result, scratch / plot)
    files = [Path(output, table), Path(output, plot)]
    return Study(known, seed, result.caption, list(result.rows), files)


def _names() -> list[str]:
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    return [module.name.replace("_", "-") for module in found if not module.name.startswith("_")]


def _summary(name: str) -> str:
    """From its source, since importing every study takes most of a second."""
    source = Path(__file__).with_name(f"{name.replace('-', '_')}.py").read_bytes()
    return (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]


def _module(name: str) -> ModuleType:
    return import_module(f"piq_hw.studies.{name.replace('-', '_')}")


def _write_plot(result: Result, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(_FIGURE_INCHES, layout="constrained")
    result.draw(figure)
    figure.savefig(path, dpi=120)
