import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from piq_hw.cli import _design, _options
from piq_hw.cli._output import print_json


@click.command("verilog")
@_options.weight_format
@_design.family
@_design.target
@_design.sizes
@_design.seed
@click.option("-o", "--output", metavar="DIR", required=True, type=click.Path(path_type=Path))
@_options.as_json
def command(
    weight_format: str, family: str | None, seed: int, output: Path, as_json: bool, **sizes: Any
) -> None:
    """Write the engine as Verilog, with a C header, a testbench and vectors.

    \b
    Example:
      piq-hw verilog -f piq3 --lanes 256 -o engine
    """
    from piq_hw.engines.project import write_verilog
    from piq_hw.hardware.boards import choose_design

    project = write_verilog(
        choose_design(weight_format, family=family, **sizes), output, family=family, seed=seed
    )
    if as_json:
        print_json(asdict(project))
        return
    top = project.top
    click.echo("\n".join([f"{top}, {project.design}", *(f"  {name}" for name in project.files)]))
    sources = shlex.join([f"{top}.v", f"{top}_tb.v", *project.cell_models])
    click.echo(f"To test it, in that folder: iverilog -g2005 -s {top}_tb -o tb {sources} && vvp tb")
