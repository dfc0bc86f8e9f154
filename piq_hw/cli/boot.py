from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from piq_hw.cli import _design, _options
from piq_hw.cli._output import plain, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from piq_hw.firmware.booting import Boot


@click.command("boot")
@click.argument("file", metavar="FILE.piq", type=click.Path(path_type=Path))
@click.option("--target", metavar="TARGET", default="ulx3s", show_default=True, help="The board.")
@click.option("-p", "--prompt", default="Once upon a time", show_default=True, help="The text.")
@click.option(
    "-n", "--max-tokens", type=click.IntRange(1), default=4, show_default=True, help="To generate."
)
@click.option("--context", type=int, help="Tokens to make room for.  [default: the prompt and -n]")
@_design.on_chip
@click.option("--float-unit/--no-float-unit", default=True, help="Or use soft float.")
@click.option("--rounding-unit/--no-rounding-unit", default=True, help="Or round on the core.")
@_options.as_json
def command(file: Path, as_json: bool, **options: Any) -> None:
    """Simulate the board that needs no host, from reset to text.

    \b
    Example:
      piq-hw boot stories.piq -p "Once upon a time" -n 4
    """
    from piq_hw.firmware.booting import boot

    with progress_bar() as progress:
        result = boot(file, progress=progress, **options)
    if as_json:
        print_json(asdict(result))
    else:
        _print(result)
    if not result.matches:
        raise click.ClickException(
            "the board's text or logits are not the reference's. "
            "That is a fault in piq-hw: please report it with this command."
        )


def _print(result: "Boot") -> None:
    click.echo(f"{result.design}\n")
    for line in result.uart.split("\n"):
        click.echo(f"  | {plain(line)}")
    if not result.matches:
        return
    click.echo(
        f"\nThe text and the logits are the reference's. The start took {result.boot_cycles:,} "
        f"cycles.\nThe last token, at position {result.position:,}, gives "
        f"{result.tokens_per_second:,.1f} a second:\n"
    )
    columns = [result.cycles, *([result.estimated_cycles] if result.estimated_cycles else [])]
    rows = [(part, *(f"{column[part]:,}" for column in columns)) for part in result.cycles]
    rows.append(("total", *(f"{sum(column.values()):,}" for column in columns)))
    print_table(("part", ">simulated cycles", ">estimated")[: 1 + len(columns)], rows)
