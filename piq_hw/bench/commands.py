"""Seconds, CPU seconds and peak memory of every command, and of the functions that have none."""

import compileall
import json
import math
import random
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase

from piq_hw.bench._generated import GENERATED
from piq_hw.bench._measure import DEFAULT_MODEL, Figure, Settings, Timed, timed_python
from piq_hw.bench._rows import FIRST, MODEL, QUANTIZED, ROWS, TASK, TEXT, Row
from piq_hw.bench._running import locate_model
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.errors import InputError, ToolError, unknown_name
from piq_hw.files import cache_folder

_UNITS = ("s", "CPU s", "MB")
_LEFT_OUT = "left out"
_SHORT_SECONDS, _SHORT_TRIES = 0.7, 3
_GOALS = {  # For the default model
    ("help", "s"): "under 0.2",
    ("first-token", "s"): "under 1",
    ("first-token", "MB"): "under 150 beyond the file",
    ("quantize-fast", "s"): "under 20",
    ("quantize", "s"): "under 300",
    ("quantize", "MB"): "under 3,000",
}
_WORDS, _EXAMPLES = 20_000, 8
_FUNCTION = """
import json, sys, time, numpy, piq_hw
MODEL = sys.argv[1]
{setup}
start = time.perf_counter(), time.process_time()
{work}
print(json.dumps([time.perf_counter() - start[0], time.process_time() - start[1]]))
"""


def run(settings: Settings) -> Iterator[Figure]:
    """Each row that takes a model runs on each of them. The others run once."""
    rows, named = _chosen(settings.rows), bool(settings.rows)
    with_model = [row for row in rows if row.takes_model]
    names = (settings.model, *settings.more_models) if with_model else ()
    models = {name: _open(name) for name in names}
    compileall.compile_dir(Path(__file__).parents[1], quiet=2)  # As installing does.
    with tempfile.TemporaryDirectory() as scratch:
        for number, (name, (model, weights)) in enumerate(models.items()):
            folder = _workplace(Path(scratch, str(number)))
            if FIRST not in rows and any(QUANTIZED in row.work for row in rows):
                _run_once(FIRST, model, folder)
            for row in with_model:
                settings.progress(f"{row.name} on {name}", rows.index(row), len(with_model))
                skipped = weights > row.most_weights and not named
                yield from _figures(row, name, _LEFT_OUT if skipped else _time(row, model, folder))
        for row in (row for row in rows if not row.takes_model):
            settings.progress(row.name, rows.index(row), len(rows))
            skipped = row.most_weights == 0 and not named
            yield from _figures(row, "", _LEFT_OUT if skipped else _time(row, "", Path(scratch)))


def markdown(figures: Sequence[Figure]) -> str:
    """A table of the rows that take a model, one of the others, and the failures."""
    cells: dict[str, dict[str, list[Figure]]] = {}
    for figure in figures:
        cells.setdefault(figure.name, {}).setdefault(figure.model, []).append(figure)
    tables: dict[tuple[str, ...], list[list[str]]] = {}
    for row in (row for row in ROWS if row.name in cells):
        work = f"`{row.work}`" + ", with no builds cached" * row.cold
        line = [row.name, work, *map(_cell, cells[row.name].values())]
        tables.setdefault(tuple(cells[row.name]), []).append(line)
    parts = []
    for models, lines in tables.items():
        headings = ["row", "runs", *(Path(model).name or " / ".join(_UNITS) for model in models)]
        head, *body = (f"| {' | '.join(line)} |" for line in (headings, *lines))
        parts.append("\n".join([head, "|---" * len(headings) + "|", *body]))
    failed = (f for f in figures if f.value is None and f.basis != _LEFT_OUT)
    parts += [f"{f.name} failed{f' on {f.model}' * bool(f.model)}: {f.basis}" for f in failed]
    return "\n\n".join(parts)


def _cell(figures: Sequence[Figure]) -> str:
    values = [figure.value for figure in figures if figure.value is not None]
    if not values:
        return _LEFT_OUT if figures[0].basis == _LEFT_OUT else "failed"
    return " / ".join(f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}" for value in values)


def _chosen(names: Sequence[str]) -> list[Row]:
    known = [row.name for row in ROWS]
    if unknown := [name for name in names if name not in known]:
        raise unknown_name("row", unknown[0], known)
    return [row for row in ROWS if row.name in (names or known)]


def _open(name: str) -> tuple[str, int]:
    """The model as a command in any folder finds it, and how many weights it has."""
    model = locate_model(name)
    checkpoint = open_checkpoint(model)
    if checkpoint.architecture is None:
        raise InputError(f"{name} holds bare matrices. Name a whole model, or {GENERATED}.")
    checkpoint.weights(), checkpoint.files(), checkpoint.tokenizer()  # No download is timed.
    path = Path(model).absolute()
    weights = sum(math.prod(spec.shape) for spec in checkpoint.specs)
    return str(path) if path.exists() else model, weights


def _workplace(folder: Path) -> Path:
    """With a text and a task of random words, since only their length sets the time."""
    draw = random.Random(0)
    words = ["".join(draw.choices(ascii_lowercase, k=draw.randint(1, 7))) for _ in range(_WORDS)]
    examples = ({"text": " ".join(words[at::_EXAMPLES][:16])} for at in range(_EXAMPLES))
    task = {
        "task": "words",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": "words.jsonl"}, "cache_dir": "datasets"},
        "test_split": "test",
        "output_type": "loglikelihood_rolling",
        "doc_to_text": "",
        "doc_to_target": "text",
    }
    texts = {TEXT: " ".join(words), "words.jsonl": "\n".join(map(json.dumps, examples))}
    folder.mkdir()
    for name, text in (texts | {TASK: json.dumps(task)}).items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def _figures(row: Row, model: str, timed: Timed | str) -> Iterator[Figure]:
    if isinstance(timed, str):
        yield Figure(row.name, None, "", timed, model=model)
        return
    values = (timed.seconds, timed.cpu_seconds, timed.peak_bytes / 1e6)
    for value, unit in zip(values, _UNITS, strict=True):
        goal = _GOALS.get((row.name, unit), "") if model in ("", DEFAULT_MODEL) else ""
        yield Figure(row.name, value, unit, goal=goal, model=model)


def _time(row: Row, model: str, folder: Path) -> Timed | str:
    """Or why it failed: a missing extra should not cost the other rows."""
    try:
        builds = _builds()
        timed = _run_once(row, model, folder)
        if _builds() - builds and not row.cold:
            timed = _run_once(row, model, folder)
        tries = _SHORT_TRIES if timed.seconds < _SHORT_SECONDS and row.setup is None else 1
        others = [_run_once(row, model, folder) for _ in range(tries - 1)]
    except ToolError as error:
        return str(error)
    return min([timed, *others], key=lambda each: each.seconds)


def _builds() -> set[Path]:
    return {path for path in cache_folder().glob("*/*") if path.is_dir()}


def _run_once(row: Row, model: str, folder: Path) -> Timed:
    cache = {"PIQ_HW_CACHE": str(folder / "out-cache")} if row.cold else {}
    try:
        if row.setup is None:
            words = [model if word == MODEL else word for word in row.work.split()]
            return timed_python("-m", "piq_hw", *words, folder=folder, variables=cache)
        script = _FUNCTION.format(setup=row.setup, work=row.work)
        timed = timed_python("-c", script, model, folder=folder, variables=cache)
        return replace(timed, seconds=timed.output[0], cpu_seconds=timed.output[1])
    finally:
        for output in folder.glob("out*"):
            shutil.rmtree(output) if output.is_dir() else output.unlink()
