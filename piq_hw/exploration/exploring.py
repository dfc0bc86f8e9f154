"""`explore`: rate every design, choose, and measure if asked."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from pathlib import Path

from piq_hw.cost.context import choose_context
from piq_hw.errors import InputError
from piq_hw.exploration.bases import explain_bases
from piq_hw.exploration.choosing import Constraints, choose
from piq_hw.exploration.commands import Commands
from piq_hw.exploration.defaults import CACHES
from piq_hw.exploration.measure_options import MeasureOptions
from piq_hw.exploration.results import Choice, Exploration
from piq_hw.exploration.subject import Subject
from piq_hw.exploration.sweep import Board, Candidate, Sweep
from piq_hw.formats.caches import DEFAULT_CACHE, CacheFormat, get_cache_format
from piq_hw.formats.catalogue import Format, get_format
from piq_hw.loading import Model
from piq_hw.targets.loading import (
    TargetLike,
    list_targets,
    load_target,
    target_argument,
    with_psram,
)
from piq_hw.targets.schema import FpgaTarget, McuTarget, Target

_Path = str | os.PathLike[str]


def explore(
    model: _Path | Model,
    *,
    targets: TargetLike | Iterable[TargetLike] = (),
    formats: str | Iterable[str] = (),
    head_formats: str | Iterable[str] = (),
    caches: str | Iterable[str] = (),
    lanes: int | Iterable[int] = (),
    context: int | None = None,
    psram: int | None = None,
    min_tokens_per_second: float | None = None,
    max_kl: float | None = None,
    calibrate: _Path | None = None,
    fast: bool = False,
    tokenizer: _Path | None = None,
    measure: bool = False,
    text: _Path | None = None,
    against: _Path | None = None,
    chunks: int | None = None,
    front_jobs: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    announce: Callable[[str], None] = lambda _: None,
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> Exploration:
    """Rate a model's designs on each target, and name the best one for each.

    The options are those of `piq-hw explore`. What is left empty is swept. With `measure`, jobs
    run in `jobs` local processes, on the Dask cluster at `scheduler`, or in your own `executor`,
    and `announce` is told beforehand how many there are.
    """
    name = os.fspath(model.file.path if isinstance(model, Model) else model)
    subject = Subject(name, _path(calibrate), fast, _path(tokenizer))
    constraints, boards = Constraints(min_tokens_per_second, max_kl), _boards(targets, psram)
    wishes = MeasureOptions(
        _path(text), _name(against), chunks, front_jobs, jobs, scheduler, executor
    )
    wishes.check(measure, subject)
    blocks, heads = _names(formats, get_format), _names(head_formats, get_format)
    cache_names = _names(caches, get_cache_format)
    estimators = subject.estimators(blocks, heads)
    source = estimators[0].source
    whole = source.architecture is not None
    if not whole and (cache_names or max_kl or text or against):
        raise InputError("bare matrices have no cache and no KL. Leave those options out.")

    # All designs get one context, since a shorter one would pass for a faster design.
    context = choose_context(source.architecture, context, lambda _: True)
    cache_names = cache_names or list(CACHES if whole else [DEFAULT_CACHE])
    counts = [lanes] if isinstance(lanes, int) else list(lanes)
    if counts and not any(isinstance(board.target, FpgaTarget) for board in boards):
        raise InputError("none of the targets is an FPGA. Leave --lanes out.")
    sweep = Sweep(context, cache_names, counts, subject.method)
    by_board: dict[Board, list[Candidate]] = {}
    for done, board in enumerate(boards):
        progress(f"Rating designs for {board.target.name}", done, len(boards))
        by_board[board] = list(sweep.rate(estimators, board))
    designs = [design for own in by_board.values() for design in own]
    if not designs:
        raise InputError(sweep.refusals[boards[0]])
    points = [design.point for design in designs]

    def choose_all() -> list[Choice]:
        most_loss = constraints.most_loss(points)
        return [
            choose(own, constraints, most_loss)
            if own
            else Choice(board.target.name, None, f"No design is possible: {sweep.refusals[board]}")
            for board, own in by_board.items()
        ]

    choices, failures = choose_all(), []
    if measure:
        failures = wishes.run(subject, source, designs, choose_all, announce, progress)
        choices = choose_all()
    has_tokenizer = whole and source.tokenizer() is not None
    commands = Commands(subject, has_tokenizer, wishes.eval_options(subject))
    for design in designs:
        design.point.commands = commands.of(design)
    notes = {
        "Found no tokenizer, which `run` and `firmware` need. Give one with --tokenizer.": (
            whole and not has_tokenizer
        ),
        "No KL was measured, as that needs the float checkpoint. Give it with --against.": (
            measure and whole and subject.quantized and not against
        ),
        "--max-kl was held against a guess for some choice, so it is no promise. "
        "--measure scores the model.": (
            max_kl and any(c.point and c.point.kl_basis != "measured" for c in choices)
        ),
    }
    return Exploration(
        model=name,
        context=context,
        **vars(constraints),
        points=points,
        choices=choices,
        bases=explain_bases(points, subject.method, wishes.scored_on()),
        notes=[note for note, holds in notes.items() if holds],
        failures=failures,
    )


def _boards(targets: TargetLike | Iterable[TargetLike], psram: int | None) -> list[Board]:
    given = [targets] if isinstance(targets, str | os.PathLike | Target) else list(targets)
    boards: dict[str, Board] = {}
    for each in given or list_targets():
        target = load_target(each)
        size = psram if isinstance(target, McuTarget) else None
        board = Board(with_psram(target, size), target_argument(each), size)
        if boards.setdefault(target.name, board).target != board.target:
            raise InputError(f"two targets are named {target.name}. Give one another `name`.")
    if psram is not None and all(board.psram is None for board in boards.values()):
        raise InputError("none of the targets has PSRAM. Leave --psram out.")
    return list(boards.values())


def _names(given: str | Iterable[str], look_up: Callable[[str], Format | CacheFormat]) -> list[str]:
    names = [given] if isinstance(given, str) else given
    return list(dict.fromkeys(look_up(name).name for name in names))


def _path(given: _Path | None) -> Path | None:
    return None if given is None else Path(given)


def _name(given: _Path | None) -> str | None:
    return None if given is None else os.fspath(given)
