"""Options of the commands that run a model."""

import click

from piq_hw.formats.caches import CACHE_FORMATS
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
    help=f"Format of the key-value cache: {', '.join(CACHE_FORMATS)}.",
)
threads = click.option(
    "--threads",
    type=click.IntRange(1),
    metavar="N",
    help="Threads; they change no result.  [default: one a core]",
)
