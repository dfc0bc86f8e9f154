from dataclasses import asdict
from typing import Any

import click

from piq_hw.cli import _design, _options
from piq_hw.cli._output import print_json, print_table, progress_bar


@click.command("verify")
@_options.weight_format
@_design.family
@_design.target
@_design.sizes
@_design.seed
@click.option("--verilog", metavar="FILE", multiple=True, help="Test your own; once for each file.")
@click.option("--top", default="piq_engine", show_default=True, help="Its top module.")
@click.option("--only", metavar="PATTERN", help="Run the tests whose names match.")
@_options.as_json
def command(
    weight_format: str,
    family: str | None,
    seed: int,
    verilog: tuple[str, ...],
    top: str,
    only: str | None,
    as_json: bool,
    **sizes: Any,
) -> None:
    """Run the cocotb regression on an engine, in Icarus Verilog.

    \b
    Examples:
      piq-hw verify -f ternary --lanes 128
      piq-hw verify --lanes 64 --verilog my_engine.v --top my_engine
    """
    from piq_hw.engines.regression import verify
    from piq_hw.hardware.boards import choose_design

    design = choose_design(weight_format, family=family, **sizes)
    with progress_bar() as progress:
        progress("Running the regression", 0, 0)
        result = verify(design, family=family, seed=seed, verilog=verilog, top=top, only=only)
    if as_json:
        print_json(asdict(result))
    else:
        click.echo(f"{result.design}\n")
        rows = ((name, f"FAILED: {why}" if why else "passed") for name, why in result.tests.items())
        print_table(("test", "result"), rows)
        click.echo(f"\n{result.passed} passed, {result.failed} failed")
    if result.failed:
        raise click.exceptions.Exit(1)
