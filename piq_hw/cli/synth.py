from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from piq_hw.cli import _design, _options
from piq_hw.cli._output import plain, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from piq_hw.engines.area import Synthesis

_RESOURCES = {
    "luts": "LUTs",
    "flip_flops": "flip-flops",
    "dsps": "DSPs",
    "block_rams": "block RAMs",
}


@click.command("synth")
@_options.weight_format
@_design.family
@_design.target
@_design.built_on_chip
@_design.sizes
@click.option("--no-dsp", is_flag=True, help="Forbid DSP blocks.")
@click.option("--route", is_flag=True, help="Place and route it too, which takes minutes.")
@click.option("--seed", type=click.IntRange(1, 1 << 30), default=1, help="Seed of the placer.")
@_options.as_json
def command(
    weight_format: str,
    family: str | None,
    target: str | None,
    on_chip: bool,
    no_dsp: bool,
    route: bool,
    seed: int,
    as_json: bool,
    **sizes: Any,
) -> None:
    """Count a design's area with Yosys, and route it.

    With --family it counts the engine alone, and with --target the board's whole design. It exits
    with 1 if the design does not fit the target, or is routed and misses its clock.

    \b
    Examples:
      piq-hw synth -f piq3 --lanes 256 --family xc7 --no-dsp
      piq-hw synth --target ulx3s --route
    """
    if (family is None) == (target is None):
        raise click.UsageError("Give either --family or --target.")
    from piq_hw.engines.area import synth
    from piq_hw.hardware.boards import choose_design

    place: dict[str, Any] = {"family": family, "target": target, "on_chip": on_chip}
    design = choose_design(weight_format, **place, **sizes)
    with progress_bar() as progress:
        progress(f"Synthesizing{' and routing' * route}, once for each design", 0, 0)
        result = synth(design, **place, dsp=not no_dsp, route=route, seed=seed)
    if as_json:
        print_json(asdict(result))
    else:
        _print(result)
    if result.problem:
        raise click.ClickException(plain(result.problem))


def _print(result: "Synthesis") -> None:
    click.echo(f"{result.design}\n")
    headings = ("resource", ">used", ">a MAC", *[">the part has"] * bool(result.available))
    rows = []
    for key, name in _RESOURCES.items():
        used, limit = getattr(result, key), result.available.get(key)
        row = (
            name,
            f"{used:,g}",
            f"{used / result.macs_per_cycle:.2f}",
            "" if limit is None else f"{limit:,}",
        )
        rows.append(row[: len(headings)])
    print_table(headings, rows)
    click.echo(f"\nIt counts {result.counted}.")
    if result.fmax_mhz is None:
        click.echo(f"Synthesized by Yosys for {result.family}, not routed.")
        return
    goal = f", where {result.clock_mhz:g} is needed" if result.clock_mhz else ""
    click.echo(f"Routed by nextpnr on the {result.part}: {result.fmax_mhz:.1f} MHz{goal}.")
    click.echo(f"The critical path is in {result.log}")
    if result.bitstream:
        click.echo(f"The bitstream is {result.bitstream}")
