from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from piq_hw.cli import _options
from piq_hw.cli._output import plain, print_json, print_table

if TYPE_CHECKING:
    from piq_hw.toolchain.checkup import FoundExtra, FoundProgram


@click.command("doctor")
@_options.as_json
def command(as_json: bool) -> None:
    """List the optional tools, and how to get those that are missing.

    It exits with 0 whatever it finds.

    \b
    Example:
      piq-hw doctor
    """
    from piq_hw.toolchain.checkup import doctor

    result = doctor()
    if as_json:
        print_json(asdict(result))
        return
    click.echo(f"piq-hw {result.version or '(not installed)'} on Python {result.python}")
    click.echo(f"Builds are kept in {plain(result.cache_folder)}\n")
    print_table(
        ("program", "found", "enables"),
        ((entry.name, _program(entry), entry.enables) for entry in result.programs),
    )
    _print_remedies("To install:", result.programs)
    click.echo()
    print_table(
        ("extra", "found", "enables"),
        ((entry.name, _extra(entry), entry.enables) for entry in result.extras),
    )
    _print_remedies("To install, in a clone of piq-hw:", result.extras)


def _program(entry: "FoundProgram") -> str:
    return ", ".join(filter(None, (entry.version, entry.problem))) or "yes"


def _extra(entry: "FoundExtra") -> str:
    if entry.missing:
        return f"lacks {_first_of(entry.missing)}" if entry.versions else "missing"
    return _first_of(
        [f"{name} {version or ''}".strip() for name, version in entry.versions.items()]
    )


def _first_of(names: list[str]) -> str:
    return names[0] + (f" and {len(names) - 1} more" if names[1:] else "")


def _print_remedies(heading: str, entries: "list[FoundProgram] | list[FoundExtra]") -> None:
    """Apart from the table, which would fold a command that is to be copied."""
    if lines := [f"  {entry.name}: {entry.install}" for entry in entries if not entry.ready]:
        click.echo("\n".join(["", heading, *lines]))
