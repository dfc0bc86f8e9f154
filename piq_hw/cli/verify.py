from dataclasses import asdict
from typing import Any

import click

from piq_hw.cli import _design, _options
from piq_hw.cli._output import print_json, print_table, progress_bar


@click.command("verify")
@_options.weight_format
@_design.family
@_design.target
@click.option("--on-chip", is_flag=True, help="The design for weights in the FPGA's own RAM.")
@_design.sizes
@_design.seed
@click.option("--formal", is_flag=True, help="Prove the bus rules and the arithmetic instead.")
@click.option(
    "--netlist",
    type=_design.FAMILIES,
    help="Synthesize for this family, and test the netlist.",
)
@click.option(
    "--verilog", metavar="FILE", multiple=True, help="Your own engine; once for each file."
)
@click.option("--top", default="piq_engine", show_default=True, help="Its top module.")
@click.option("--only", metavar="PATTERN", help="Run the tests whose names match.")
@_options.as_json
def command(
    weight_format: str,
    family: str | None,
    on_chip: bool,
    seed: int,
    formal: bool,
    netlist: str | None,
    verilog: tuple[str, ...],
    top: str,
    only: str | None,
    as_json: bool,
    **sizes: Any,
) -> None:
    """Test or prove the generated hardware.

    It runs the cocotb regression on an engine and its accelerator, and exits with 1 on a failure.

    \b
    Examples:
      piq-hw verify -f ternary --lanes 128
      piq-hw verify --target icebreaker --netlist ice40
      piq-hw verify --formal
      piq-hw verify --lanes 64 --verilog my_engine.v --top my_engine
    """
    if formal and (netlist or family or verilog):
        raise click.UsageError("--formal takes the portable Verilog, and no other.")
    if netlist and (verilog or family not in (None, netlist)):
        raise click.UsageError("--netlist names the family, and takes the generated Verilog.")
    from piq_hw.engines.formal import prove
    from piq_hw.engines.regression import verify
    from piq_hw.hardware.boards import choose_accelerator, choose_design

    family = netlist or family
    choose = choose_design if verilog else choose_accelerator
    design = choose(weight_format, family=family, on_chip=on_chip, **sizes)
    with progress_bar() as progress:
        progress("Proving" if formal else "Running the regression", 0, 0)
        if formal:
            result = prove(design, only=only)
        else:
            result = verify(
                design,
                family=family,
                netlist=bool(netlist),
                seed=seed,
                verilog=verilog,
                top=top,
                only=only,
            )
    if as_json:
        print_json(asdict(result))
    else:
        click.echo(f"{result.design}\n")
        rows = (
            (name, f"FAILED: {why}" if why else result.shown.get(name, "passed"))
            for name, why in result.tests.items()
        )
        print_table(("test", "result"), rows)
        click.echo(f"\n{result.passed} passed, {result.failed} failed")
    if result.failed:
        raise click.exceptions.Exit(1)
