from dataclasses import asdict
from typing import Any

import click

from piq_hw.cli import _design, _options
from piq_hw.cli._output import print_json, print_table, progress_bar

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
@_design.sizes
@click.option("--no-dsp", is_flag=True, help="Forbid DSP blocks.")
@click.option("--route", is_flag=True, help="Place and route it too, which takes minutes.")
@click.option("--seed", type=click.IntRange(0, 1 << 30), default=0, help="Seed of the placer.")
@_options.as_json
def command(
    weight_format: str,
    family: str | None,
    target: str | None,
    no_dsp: bool,
    route: bool,
    seed: int,
    as_json: bool,
    **sizes: Any,
) -> None:
    """Count an engine's area with Yosys.

    \b
    Example:
      piq-hw synth -f piq3 --lanes 256 --family xc7 --no-dsp
    """
    if (family is None) == (target is None):
        raise click.UsageError("Give either --family or --target.")
    from piq_hw.engines.area import synth
    from piq_hw.hardware.boards import choose_design

    design = choose_design(weight_format, target=target, family=family, **sizes)
    with progress_bar() as progress:
        progress("Synthesizing, once for each design", 0, 0)
        result = synth(design, family=family, target=target, dsp=not no_dsp, route=route, seed=seed)
    if as_json:
        print_json(asdict(result))
        return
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
    if route:
        click.echo(f"\nRouted by nextpnr on the {result.part}: {result.fmax_mhz:.1f} MHz.")
        click.echo(f"The critical path is in {result.log}")
        return
    verdict = (" It fits the part." if result.fits else " It does not fit the part.") * bool(target)
    click.echo(f"\nSynthesized by Yosys for {result.family}, not routed.{verdict}")
