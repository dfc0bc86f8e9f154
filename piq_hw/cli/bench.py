from dataclasses import asdict
from pathlib import Path

import click

from piq_hw.cli import _options
from piq_hw.cli._output import print_json, print_table, progress_bar


@click.command("bench")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--model", help="To measure.  [default: HuggingFaceTB/SmolLM2-135M]")
@click.option("--text", type=click.Path(path_type=Path), help="Text to score quality on.")
@click.option("--calibrate", type=click.Path(path_type=Path), help="Text to calibrate on.")
@click.option("--list", "listing", is_flag=True, help="List the benchmarks.")
@_options.as_json
def command(
    names: tuple[str, ...],
    model: str | None,
    text: Path | None,
    calibrate: Path | None,
    listing: bool,
    as_json: bool,
) -> None:
    """Measure this project, beside the peers that are installed.

    With no NAME it runs estimate, rtl and area.

    \b
    Example:
      piq-hw bench estimate
    """
    from piq_hw.bench._measure import DEFAULT_MODEL, Settings
    from piq_hw.bench._running import QUICK, benchmark_names, run_benchmark

    if listing:
        click.echo("\n".join(benchmark_names()))
        return
    settings, chosen = Settings(model or DEFAULT_MODEL, text, calibrate), names or QUICK
    figures = []
    with progress_bar() as progress:
        for done, name in enumerate(chosen):
            progress(name, done, len(chosen))
            figures += [(name, figure) for figure in run_benchmark(name, settings)]
    if as_json:
        print_json({"figures": [{"benchmark": name, **asdict(f)} for name, f in figures]})
        return
    print_table(
        ("benchmark", "figure", ">value", "unit", "basis", "goal"),
        ((name, f.name, f"{f.value:,.4g}", f.unit, f.basis, f.goal) for name, f in figures),
    )
