from pathlib import Path
from typing import Any

import click

from piq_hw.cli import _options
from piq_hw.cli._output import plain, print_json, print_table, progress_bar
from piq_hw.tables import figure_text


@click.command("study")
@click.argument("name", required=False)
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Write the table as NAME.csv and the plot as NAME.png here.",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    metavar="N",
    help="Of its samples.",
)
@click.option("--model", metavar="MODEL", help="In place of the study's own models.")
@click.option("--text", metavar="FILE", type=click.Path(path_type=Path), help="Text to score on.")
@click.option(
    "--calibrate", metavar="FILE", type=click.Path(path_type=Path), help="Text to tune on."
)
@click.option("--list", "listing", is_flag=True, help="List the studies, as without a NAME.")
@_options.as_json
def command(name: str | None, listing: bool, as_json: bool, **options: Any) -> None:
    """Run an experiment, and give its table and plot.

    \b
    Example:
      piq-hw study phase-transition -o results
    """
    from piq_hw.studies._running import list_studies, run_study

    if listing or name is None:
        if as_json:
            print_json({"studies": list_studies()})
        else:
            print_table(("study", "shows"), list_studies().items())
        return
    with progress_bar() as progress:
        study = run_study(name, progress=progress, **options)
    if as_json:
        print_json(vars(study) | {"files": list(map(str, study.files))})
        return
    names = list(study.rows[0])
    worded = {name for row in study.rows for name in names if isinstance(row[name], str)}
    print_table(
        [name if name in worded else f">{name}" for name in names],
        ([_cell(row[name]) for name in names] for row in study.rows),
    )
    click.echo(f"\n{plain(study.caption)}")
    for path in study.files:
        click.echo(f"Wrote {plain(str(path))}")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return figure_text(value)
    return "-" if value is None else str(value)
