from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from piq_hw.cli import _design, _options
from piq_hw.cli._output import plain, print_json, size


@click.command("weights")
@click.argument("model", type=click.Path(path_type=Path))
@click.option("--target", metavar="TARGET", required=True, help=_design.TARGET_HELP)
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="The image to write."
)
@click.option(
    "-f",
    "--format",
    metavar="FORMAT",
    help="That the accelerator was built for.  [default: MODEL's]",
)
@_design.on_chip
@_design.sizes
@_options.as_json
def command(model: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Write a model's weights as an FPGA's accelerator reads them.

    \b
    Example:
      piq-hw weights smol.piq --target kv260 -o weights.bin
    """
    from piq_hw.engines.weights import write_weights

    result = write_weights(model, output, **options)
    if as_json:
        print_json(asdict(result))
        return
    click.echo(
        f"Wrote {plain(str(output))}: {size(result.file_bytes)} in {result.jobs:,} jobs, for the "
        f"{plain(result.memory)}.\nPut it at a multiple of {result.alignment:,} bytes, and give "
        f"the driver {result.vector_bytes:,} bytes for vectors, at a multiple of "
        f"{result.vector_alignment:,}.\nIt runs on {result.design},\n"
        f"which this builds: {plain(result.verilog_command)}"
    )
