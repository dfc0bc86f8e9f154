from typing import TYPE_CHECKING

import click

from piq_hw.cli import _options
from piq_hw.cli._output import print_json, print_table, size

if TYPE_CHECKING:
    from piq_hw.targets.schema import Target


@click.command("targets")
@click.argument("name", required=False)
@_options.as_json
def command(name: str | None, as_json: bool) -> None:
    """List the built-in boards, or print the file of one.

    \b
    Example:
      piq-hw targets kv260 > my-board.toml
    """
    import msgspec

    from piq_hw.targets.loading import list_targets, load_target, target_text

    if as_json:
        chosen = [load_target(name)] if name else list_targets()
        print_json({"targets": msgspec.to_builtins(chosen)})
    elif name:
        click.echo(target_text(name), nl=False)
    else:
        print_table(
            ("target", "kind", "part", ">MHz", "weights in", ">size", ">rate", "host or kernels"),
            map(_row, list_targets()),
        )


def _row(target: "Target") -> tuple[str, ...]:
    from piq_hw.targets.schema import FpgaTarget, McuTarget

    if isinstance(target, FpgaTarget):
        chip, last = ("fpga", target.fpga.part, f"{target.fpga.clock_mhz:g}"), target.host.name
    else:
        kind = "mcu" if isinstance(target, McuTarget) else "cpu"
        chip, last = (kind, target.cpu.name, f"{target.cpu.clock_mhz:g}"), target.cpu.kernels
    memory = target.card if isinstance(target, McuTarget) else target.memory
    rate = f"{size(memory.megabytes_per_second * 1e6)}/s"
    return target.name, *chip, getattr(memory, "name", "SD card"), size(memory.bytes), rate, last
