from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from piq_hw.cli import _design, _options
from piq_hw.cli._output import print_json, progress_bar, size


@click.command("board")
@click.argument("port")
@click.option("--target", metavar="TARGET", required=True, help=_design.TARGET_HELP)
@_options.weight_format
@_design.built_on_chip
@_design.sizes
@click.option(
    "--check",
    "shape",
    callback=_options.shape,
    metavar="ROWSxCOLUMNS",
    help="Run a random job against the reference. It overwrites the weights.",
)
@click.option(
    "--load", "weights", type=click.Path(path_type=Path), help="An image from `piq-hw weights`."
)
@_design.seed
@_options.as_json
def command(
    port: str,
    target: str,
    weight_format: str,
    on_chip: bool,
    shape: tuple[int, int] | None,
    weights: Path | None,
    seed: int,
    as_json: bool,
    **sizes: Any,
) -> None:
    """Test an FPGA board on a serial PORT, and load weights into it.

    Give the options that its bitstream was written with.

    \b
    Example:
      piq-hw board /dev/ttyUSB0 --target ulx3s --check 64x576 --load weights.bin
    """
    from piq_hw.boards.bring_up import bring_up
    from piq_hw.hardware.boards import choose_design

    design = choose_design(weight_format, target=target, on_chip=on_chip, **sizes)
    with progress_bar() as progress:
        result = bring_up(
            port,
            design,
            target,
            on_chip=on_chip,
            check=shape,
            weights=weights,
            seed=seed,
            progress=progress,
        )
    if as_json:
        print_json(asdict(result))
    else:
        click.echo(f"{result.design}\nThe self-test {'passed' if result.self_test else 'FAILED'}.")
        if result.mismatches is not None:
            click.echo(
                f"The random job took {result.cycles:,} cycles, and {result.mismatches:,} of its "
                "sums differ from the reference's."
            )
        if result.loaded_bytes:
            click.echo(f"Loaded {size(result.loaded_bytes)} of weights, and read them back.")
        if result.resent_frames:
            click.echo(f"Frames sent again: {result.resent_frames:,}.")
    if not result.passed:
        raise click.exceptions.Exit(1)
