from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from piq_hw.cli import _design, _options, _paging
from piq_hw.cli._output import plain, print_json, print_table, progress_bar, rate, size
from piq_hw.exploration.defaults import CACHES, FORMATS, FRONT_JOBS, MOST_WORKERS

if TYPE_CHECKING:
    from piq_hw.exploration.results import Exploration, Point

_FILE = click.Path(path_type=Path)


@click.command("explore")
@click.argument("model")
@click.option(
    "--target",
    "targets",
    metavar="TARGET",
    multiple=True,
    help=f"{_design.TARGET_HELP} Repeat it, like the next four.  [default: all]",
)
@click.option(
    "-f",
    "--format",
    "formats",
    metavar="FORMAT",
    multiple=True,
    help=f"Of the blocks.  [default: {', '.join(FORMATS)}]",
)
@click.option(
    "--head-format",
    "head_formats",
    metavar="FORMAT",
    multiple=True,
    help="Of the output head.  [default: the two of piq4, piq6 and piq8 that suit the blocks]",
)
@click.option(
    "--cache",
    "caches",
    metavar="FORMAT",
    multiple=True,
    help=f"Of the key-value cache.  [default: {', '.join(CACHES)}]",
)
@click.option(
    "--lanes", type=int, multiple=True, help="On an FPGA.  [default: 1/4 to twice the target's]"
)
@click.option("--context", type=int, help="Tokens in the cache, in every design.  [default: 512]")
@_paging.psram
@click.option("--min-tokens-per-second", type=float, help="Choose no slower design.")
@click.option("--max-kl", type=float, help="Choose no design with a higher KL.")
@click.option(
    "-o",
    "--output",
    "outputs",
    metavar="FILE",
    type=_FILE,
    multiple=True,
    help="A report to write: .html, .csv or .json. Repeat it for several.",
)
@click.option("--calibrate", metavar="TEXT", type=_FILE, help="Quantize with this text.")
@click.option("--fast", is_flag=True, help="Quantize with no calibration.")
@click.option("--tokenizer", metavar="FILE", type=_FILE, help="In place of the model's own.")
@click.option("--measure", is_flag=True, help="Score and synthesize the designs that matter.")
@click.option(
    "--text", metavar="FILE", type=_FILE, help="To score on.  [default: the model's own samples]"
)
@click.option("--against", metavar="MODEL", help="The float checkpoint, if MODEL is a .piq.")
@click.option("--chunks", type=int, metavar="N", help="Of 512 tokens, to score.  [default: 16]")
@click.option(
    "--front-jobs",
    type=int,
    metavar="N",
    help=f"Jobs for the front, beyond those for the best choices.  [default: {FRONT_JOBS}]",
)
@click.option(
    "--jobs",
    type=int,
    metavar="N",
    help=f"Local processes at a time.  [default: one a core, up to {MOST_WORKERS}]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on this Dask cluster.")
@_options.as_json
def command(model: str, outputs: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Sweep formats, engines and boards for the best trade-offs.

    It names the best design for each board, with the commands that build it. Estimates take
    seconds; --measure takes minutes a job, and resumes if it is interrupted.

    \b
    Examples:
      piq-hw explore HuggingFaceTB/SmolLM2-135M -o report.html
      piq-hw explore HuggingFaceTB/SmolLM2-135M --target kv260 --min-tokens-per-second 100
      piq-hw explore openai-community/gpt2 --target rpi5 --max-kl 0.1 --measure --text notes.txt
    """
    from piq_hw.exploration.exploring import explore
    from piq_hw.report.writing import reporting

    def announce(line: str) -> None:
        click.echo(plain(line), err=True)

    with reporting(*outputs, inputs=options.values()) as write, progress_bar() as progress:
        result = explore(model, announce=announce, progress=progress, **options)
        write(result)
    if as_json:
        print_json(result.as_dict())
    else:
        _print(result, outputs)
    if result.failures:
        for failure in result.failures:
            announce(" ".join(failure.splitlines()))
        raise click.ClickException(
            f"jobs failed: {len(result.failures)}. The others' results are kept; "
            "run the command again to retry these."
        )


def _print(result: "Exploration", outputs: tuple[Path, ...]) -> None:
    fit, front = (sum(getattr(p, flag) for p in result.points) for flag in ("fits", "on_front"))
    at = f" at a context of {result.context:,}" if result.context else ""
    lines = []
    click.echo(
        f"Rated {len(result.points):,} design{'s' * (len(result.points) > 1)}{at}: {fit:,} fit, "
        f"and {front:,} are on a board's Pareto front."
    )
    if best := [choice.point for choice in result.choices if choice.point]:
        click.echo()
        _print_best(sorted(best, key=lambda point: -point.tokens_per_second))
    for choice in sorted(result.choices, key=lambda choice: choice.point is None):
        lines += ["", f"{choice.target}: {choice.reason}"]
        lines += [f"  {line}" for line in (choice.point.commands if choice.point else ())]
    bases = dict.fromkeys(point.kl_basis for point in best)
    closing = [result.bases[basis] for basis in bases if basis] + result.notes
    closing += [f"Wrote {', '.join(map(str, outputs))}."] * bool(outputs)
    click.echo("\n".join(map(plain, [*lines, *[""] * bool(closing), *closing])))


def _print_best(points: list["Point"]) -> None:
    unit = "tokens/s" if points[0].context else "products/s"
    columns = {
        "board": [p.target for p in points],
        "format": [p.format for p in points],
        "head": [p.head_format or "" for p in points],
        "cache": [p.cache or "" for p in points],
        ">lanes": [f"{p.lanes:.0f}" if p.lanes else "" for p in points],
        f">{unit}": [rate(p.tokens_per_second) for p in points],
        ">KL": [_marked(p.kl, ".2g", p.kl_basis != "measured") for p in points],
        ">memory": [size(p.memory_bytes) for p in points],
        ">LUTs": [_marked(p.luts, ",", p.area_basis != "synthesized") for p in points],
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    print_table(list(columns), zip(*columns.values(), strict=True))
    click.echo("Speeds are estimates from each target's rates, and ~ marks the other estimates.")


def _marked(value: float | None, style: str, is_estimate: bool) -> str:
    return "" if value is None else "~" * is_estimate + format(value, style)
