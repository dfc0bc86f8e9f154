"""Options that several commands share."""

import click

from piq_hw.formats.catalogue import DEFAULT_FORMAT

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
weight_format = click.option(
    "-f",
    "--format",
    "weight_format",
    metavar="FORMAT",
    default=DEFAULT_FORMAT,
    show_default=True,
    help="Weight format; see `piq-hw formats`.",
)
