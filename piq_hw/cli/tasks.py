from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

import click

from piq_hw.cli import _decoding, _options
from piq_hw.cli._output import print_json, print_table, progress_bar


@click.command("tasks")
@click.argument("file", metavar="FILE.piq", type=click.Path(path_type=Path))
@click.argument("tasks", metavar="TASK...", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only each task's first N.")
@click.option(
    "--shots",
    type=click.IntRange(0),
    metavar="N",
    help="Solved examples in each prompt.  [default: the task's]",
)
@click.option("--chat", is_flag=True, help="Put prompts in the model's chat template.")
@click.option("--context", type=int, help="Longer prompts lose their start.  [default: 4096]")
@click.option("--seed", type=int, default=0, help="For tasks that sample.  [default: 0]")
@_decoding.cache
@_decoding.threads
@_options.as_json
def command(file: Path, as_json: bool, **options: Any) -> None:
    """Score a quantized model on tasks of lm-eval.

    A TASK is a name from `lm-eval ls tasks`, or a YAML file.

    \b
    Example:
      piq-hw tasks smol.piq gsm8k --limit 100
    """
    from piq_hw.tasks.running import score_tasks

    with progress_bar() as progress:
        result = score_tasks(file, progress=progress, **options)
    if result.cut_prompts:
        click.echo(
            f"Warning: {result.cut_prompts:,} prompts lost their start, to fit a context of "
            f"{result.context:,}.",
            err=True,
        )
    if as_json:
        print_json(asdict(result))
        return
    print_table(
        ("task", "metric", "filter", ">value", ">standard error", ">examples", ">shots"),
        ([_cell(value) for value in astuple(score)] for score in result.scores),
    )


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:,.4f}" if isinstance(value, float) else str(value)
