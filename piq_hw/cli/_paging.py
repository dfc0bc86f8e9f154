"""Options for a microcontroller that pages its weights."""

import click

psram = click.option(
    "--psram",
    type=int,
    metavar="MB",
    help="PSRAM of an ESP32-P4, such as 16 or 32; 0 for none.  [default: the target's, 8]",
)
page_size = click.option(
    "--page-size",
    "page_bytes",
    type=int,
    metavar="BYTES",
    help="On an ESP32-P4, a multiple of 512.  [default: 65536, or what fits]",
)
