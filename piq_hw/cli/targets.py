import click

from piq_hw.cli import _options
from piq_hw.cli._output import print_json, print_table, size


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
            ("target", "part", ">MHz", "weights in", ">size", ">rate", "host"),
            (
                (
                    t.name,
                    t.fpga.part,
                    f"{t.fpga.clock_mhz:g}",
                    t.memory.name,
                    size(t.memory.bytes),
                    f"{size(t.memory.megabytes_per_second * 1e6)}/s",
                    t.host.name,
                )
                for t in list_targets()
            ),
        )
