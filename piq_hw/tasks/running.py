"""Run tasks of `lm-eval` on a `.piq` file."""

import math
import os
import random
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from piq_hw.errors import InputError, ToolError
from piq_hw.loading import Model
from piq_hw.texts import read_text

_TASK_FILE = ".yaml"


@dataclass(frozen=True)
class TaskScore:
    task: str
    metric: str
    filter: str
    """How the task takes the answer from the model's text."""
    value: float | None
    standard_error: float | None
    examples: int | None
    shots: int | None


@dataclass(frozen=True)
class TaskScores:
    scores: list[TaskScore]
    context: int
    cut_prompts: int
    """Requests that lost their start to fit the context."""
    tokens_run: int
    seconds: float


def score_tasks(
    model: str | os.PathLike[str] | Model,
    tasks: Sequence[str | os.PathLike[str]] | str,
    *,
    limit: int | None = None,
    shots: int | None = None,
    chat: bool = False,
    **options: Any,
) -> TaskScores:
    """`tasks` are the harness's names, or YAML files. `options` are those of `HarnessModel`."""
    began, names = time.perf_counter(), [tasks] if isinstance(tasks, str) else [*map(str, tasks)]
    if not names:
        raise InputError("no task is named. Name one, such as gsm8k.")
    for name, value, least in (("limit", limit, 1), ("shots", shots, 0)):
        if value is not None and value < least:
            raise InputError(f"{name} is {value}. Give {least} or more.")
    # Listing the harness's own tasks takes seconds, and only a name or a group needs it.
    named = [not n.endswith(_TASK_FILE) or "group:" in read_text(Path(n)) for n in names]
    from piq_hw.tasks.harness import HarnessModel

    adapter = HarnessModel(model, chat=chat, **options)
    try:
        with redirect_stdout(sys.stderr):
            results = _run(adapter, names, any(named), limit, shots, chat)
    except (InputError, ToolError, MemoryError):
        raise
    except Exception as error:  # Tasks, data sets and metrics raise whatever they like.
        reason = str(error).strip().partition("\n")[0]
        raise ToolError(
            f"lm-eval failed with {type(error).__name__}: {reason}\n"
            "Check the task, and that its data and its packages can be had."
        ) from error
    answerer = adapter.answerer
    return TaskScores(
        scores=list(_scores(results)),
        context=answerer.context,
        cut_prompts=answerer.cut_prompts,
        tokens_run=answerer.decoder.tokens_run,
        seconds=time.perf_counter() - began,
    )


def _run(
    adapter: Any, names: list[str], built_in: bool, limit: int | None, shots: int | None, chat: bool
) -> Any:
    from lm_eval.defaults import DEFAULT_OTHER_SEED, DEFAULT_RANDOM_SEED
    from lm_eval.evaluator import evaluate
    from lm_eval.tasks import TaskManager

    manager = TaskManager(include_defaults=built_in)
    for name in names:
        if not name.endswith(_TASK_FILE) and name not in manager.task_index:
            nearest = get_close_matches(name, manager.all_tasks, n=1)
            hint = f"Did you mean {nearest[0]}? " if nearest else ""
            raise InputError(f"unknown task {name!r}. {hint}`lm-eval ls tasks` lists them.")
    # The defaults of `simple_evaluate`, without its survey of the machine by git and pip.
    random.seed(DEFAULT_RANDOM_SEED)
    np.random.seed(DEFAULT_OTHER_SEED)
    loaded = manager.load(names)
    for task in loaded["tasks"].values():
        own = task.get_config("num_fewshot")
        task.set_config("num_fewshot", (own or 0) if shots is None or own == 0 else shots)
        task.set_fewshot_seed(DEFAULT_OTHER_SEED)
    return evaluate(
        adapter,
        loaded,
        limit=limit,
        log_samples=False,
        apply_chat_template=chat,
        fewshot_as_multiturn=True,
    )


def _scores(results: Mapping[str, Any]) -> Iterator[TaskScore]:
    for task, figures in results["results"].items():
        for key, value in figures.items():
            metric, comma, filter = key.partition(",")
            if comma and not metric.endswith("_stderr"):
                spread = _number(figures.get(f"{metric}_stderr,{filter}"))
                counts = (figures.get("sample_len"), results["n-shot"].get(task))
                yield TaskScore(task, metric, filter, _number(value), spread, *counts)


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, Real) and math.isfinite(value) else None
