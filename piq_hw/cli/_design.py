"""The options that choose an engine."""

from collections.abc import Callable
from typing import Any

import click

from piq_hw.cli._options import Choice

FAMILIES = Choice("xc7", "ecp5", "ice40", "gowin")
TARGET_HELP = "A board from `piq-hw targets`, or a TOML file."

_SIZES = (
    click.option(
        "--lanes",
        type=int,
        help="Weights multiplied each cycle.  [default: 64, or enough for the target's memory]",
    ),
    click.option(
        "--datapath",
        type=Choice("tables", "adders", "multipliers"),
        help="What multiplies.  [default: multipliers for a codebook, adders on iCE40, or tables]",
    ),
    click.option("--tile", type=int, help="Columns tabulated at a time: 16, 32 or 64."),
    click.option("--scalers", type=int, help="Block scales applied each cycle."),
    click.option("--max-columns", type=int, help="The longest row.  [default: 8192]"),
)

target = click.option("--target", metavar="TARGET", help=TARGET_HELP)
family = click.option(
    "--family",
    type=FAMILIES,
    help="An FPGA family, whose own primitives the Verilog may then use.",
)
on_chip = click.option(
    "--on-chip/--off-chip",
    default=None,
    help="Whether the weights lie in the FPGA's own RAM.  [default: if they and the design fit]",
)
built_on_chip = click.option(
    "--on-chip/--off-chip",
    default=False,
    help="Whether the weights lie in the FPGA's own RAM, with lanes to match.  [default: off chip]",
)
seed = click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Seed of the stimulus."
)


def sizes(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_SIZES):
        command = option(command)
    return command
