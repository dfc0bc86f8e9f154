"""The `piq-hw` command. Each subcommand is one module here, named after it."""

import pkgutil
import signal
import sys
from importlib import import_module
from typing import Any

import click

from piq_hw.cli._output import plain
from piq_hw.errors import InputError, ToolError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in pkgutil.iter_modules(__path__))
        return sorted(name for name in names if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, ToolError) as error:
            raise click.ClickException("\n".join(map(plain, str(error).split("\n")))) from error
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error
        except MemoryError as error:
            raise click.ClickException(
                "out of memory. Free some, or use a smaller model."
            ) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="piq-hw")
def cli() -> None:
    """Hardware co-design for language models at 3, 2 and 1.58 bits a weight.

    \b
    Examples:
      piq-hw simulate HuggingFaceTB/SmolLM2-135M --target kv260
      piq-hw quantize HuggingFaceTB/SmolLM2-135M -o smol.piq
      piq-hw run smol.piq -p "Once upon a time"
      piq-hw firmware --help
    """


def main() -> None:
    # Unwind on `kill` as on Ctrl-C, so that partial files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    cli(prog_name="piq-hw")
