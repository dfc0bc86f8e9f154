from dataclasses import asdict
from pathlib import Path

import click

from piq_hw.cli import _options
from piq_hw.cli._output import plain, print_json, print_table, progress_bar


@click.command("bench")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option(
    "--model",
    "models",
    metavar="MODEL",
    multiple=True,
    help="A checkpoint, or `generated` for a random one of 2.7 GB. `commands` takes several.  "
    "[default: HuggingFaceTB/SmolLM2-135M]",
)
@click.option(
    "--row",
    "rows",
    metavar="NAME",
    multiple=True,
    help="In `commands`, only this row, however long it takes; once for each.",
)
@click.option("--text", type=click.Path(path_type=Path), help="Text to score quality on.")
@click.option("--calibrate", type=click.Path(path_type=Path), help="Text to calibrate on.")
@click.option("--list", "listing", is_flag=True, help="List the benchmarks.")
@_options.as_json
def command(
    names: tuple[str, ...],
    models: tuple[str, ...],
    rows: tuple[str, ...],
    text: Path | None,
    calibrate: Path | None,
    listing: bool,
    as_json: bool,
) -> None:
    """Measure this project, beside the peers that are installed.

    With no NAME it runs estimate, rtl and area.

    \b
    Examples:
      piq-hw bench estimate
      piq-hw bench commands --model generated --row quantize-fast --row first-token
    """
    from piq_hw.bench._measure import DEFAULT_MODEL, Settings
    from piq_hw.bench._running import COMMANDS, QUICK, benchmark_names, run_benchmark

    if listing:
        click.echo("\n".join(benchmark_names()))
        return
    (model, *more_models), chosen = models or (DEFAULT_MODEL,), names or QUICK
    figures = []
    with progress_bar() as progress:
        settings = Settings(model, text, calibrate, more_models, rows, progress)
        for done, name in enumerate(chosen):
            progress(name, done, len(chosen))
            figures += [(name, figure) for figure in run_benchmark(name, settings)]
    if as_json:
        print_json({"figures": [{"benchmark": name, **asdict(f)} for name, f in figures]})
        return
    if others := [(name, f) for name, f in figures if name.lower() != COMMANDS]:
        print_table(
            ("benchmark", "figure", ">value", "unit", "basis", "goal"),
            ((name, f.name, f"{f.value:,.4g}", f.unit, f.basis, f.goal) for name, f in others),
        )
    if timings := [f for name, f in figures if name.lower() == COMMANDS]:
        from piq_hw.bench.commands import markdown

        click.echo("\n".join(map(plain, markdown(timings).split("\n"))))
