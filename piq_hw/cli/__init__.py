"""The `piq-hw` command. Each subcommand is one module here, named after it."""

import gc
import io
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from piq_hw.cli._output import plain
from piq_hw.errors import InputError, ToolError, did_you_mean, explain
from piq_hw.signals import unwind_on_signals


class _WrongUsage(click.ClickException):
    exit_code = click.UsageError.exit_code


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in pkgutil.iter_modules(__path__))
        return sorted(name for name in names if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in (names := self.list_commands(ctx)) and not ctx.resilient_parsing:
            raise click.UsageError(f"unknown command {args[0]!r}. {did_you_mean(args[0], names)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except click.UsageError as error:
            raise _short_usage_error(error, error.ctx or ctx) from error
        except (InputError, ToolError) as error:
            raise click.ClickException("\n".join(map(plain, str(error).split("\n")))) from error
        except OSError as error:
            raise click.ClickException(plain(explain(error))) from error
        except MemoryError as error:
            raise click.ClickException(
                "out of memory. Free some, or use a smaller model or context."
            ) from error


def _short_usage_error(error: click.UsageError, ctx: click.Context) -> click.ClickException:
    message = error.format_message()
    if isinstance(error, click.NoSuchOption):
        name, options = error.option_name, (o for p in ctx.command.get_params(ctx) for o in p.opts)
        message = f"unknown option {name!r}. {did_you_mean(name, options)}"
    return _WrongUsage(f"{plain(message.strip())}\nSee `{ctx.command_path} --help`.")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="piq-hw")
def cli() -> None:
    """Hardware co-design for language models at 3, 2 and 1.58 bits a weight.

    \b
    Examples:
      piq-hw explore HuggingFaceTB/SmolLM2-135M -o report.html
      piq-hw quantize HuggingFaceTB/SmolLM2-135M -o smol.piq
      piq-hw run smol.piq -p "Once upon a time"
      piq-hw firmware --help
    """


def main() -> None:
    unwind_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows lacks most characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Sweeps keep many small objects, which the usual threshold would walk again and again.
    gc.set_threshold(100_000)
    cli(prog_name="piq-hw")
