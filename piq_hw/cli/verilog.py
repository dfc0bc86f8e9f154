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
@click.option(
    "--model",
    metavar="MODEL",
    help="Take the format, the memory and the longest row that `weights` takes for this model.",
)
@_design.built_on_chip
@_design.sizes
@_design.seed
@_options.output_folder
@_options.as_json
def command(
    weight_format: str, model: str | None, seed: int, output: Path, as_json: bool, **options: Any
) -> None:
    """Write the accelerator as Verilog, and a project for a board.

    The C driver, a FuseSoC core, and the engine alone with its testbench come with it.

    \b
    Examples:
      piq-hw verilog -f piq3 --lanes 256 -o engine
      piq-hw verilog --target ulx3s -o ulx3s
    """
    from piq_hw.engines.project import write_verilog
    from piq_hw.estimator import place_model
    from piq_hw.hardware.boards import choose_design

    place = {name: options.pop(name) for name in ("target", "on_chip", "family")}
    if model is None:
        design = choose_design(weight_format, **place, **options)
    elif place["target"] is None:
        raise click.UsageError("--model needs a --target.")
    else:
        format, on_chip = _if_given("weight_format"), _if_given("on_chip")
        own = place_model(model, target=place["target"], format=format, on_chip=on_chip, **options)
        design, place["on_chip"] = own.image.accelerator.engine, own.on_chip
    project = write_verilog(design, output, seed=seed, **place)
    if as_json:
        print_json(asdict(project))
        return
    click.echo("\n".join([project.design, *(f"  {name}" for name in project.files)]))
    if project.build_command:
        untried = "" if project.board else " (not run by piq-hw's tests)"
        click.echo(f"For the board, in that folder{untried}: {project.build_command}")
    top = project.top
    sources = shlex.join([f"{top}.v", f"{top}_tb.v", *project.cell_models])
    click.echo(f"To test the engine: iverilog -g2005 -s {top}_tb -o tb {sources} && vvp tb")


def _if_given(name: str) -> Any:
    context = click.get_current_context()
    is_default = context.get_parameter_source(name) is click.core.ParameterSource.DEFAULT
    return None if is_default else context.params[name]
