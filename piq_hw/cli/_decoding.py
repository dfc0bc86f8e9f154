"""Options of the commands that run a model."""

import click

from piq_hw.runtime.names import BACKENDS, DEFAULT_BACKEND

backend = click.option(
    "--backend",
    metavar="NAME",
    default=DEFAULT_BACKEND,
    show_default=True,
    help=f"What runs the model: {', '.join(BACKENDS)}.",
)
cache = click.option(
    "--cache",
    metavar="FORMAT",
    default="float32",
    show_default=True,
    help="Format of the key-value cache: float32 or int8.",
)
threads = click.option(
    "--threads",
    type=click.IntRange(1),
    metavar="N",
    help="Threads; they change no result.  [default: one a core]",
)
