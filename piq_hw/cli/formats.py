import click

from piq_hw.cli import _options
from piq_hw.cli._output import print_json, print_table
from piq_hw.formats.catalogue import BLOCK, list_formats


@click.command("formats")
@_options.as_json
def command(as_json: bool) -> None:
    """List the weight formats.

    \b
    Example:
      piq-hw formats --json
    """
    formats = list_formats()
    if as_json:
        records = [
            {
                "name": entry.name,
                "bits_per_weight": entry.bits_per_weight,
                "code_min": entry.code_min,
                "code_max": entry.code_max,
                "mid_rise": entry.mid_rise,
                "codebook": entry.codebook,
                "scales": entry.method,
                "block": BLOCK,
            }
            for entry in formats
        ]
        print_json({"formats": records})
        return
    print_table(
        ("format", ">bits a weight", "levels", "default scales"),
        (
            (
                entry.name,
                f"{entry.bits_per_weight:.4f}",
                f"{len(entry.levels)} from {entry.levels[0]:g} to {entry.levels[-1]:g}",
                entry.method,
            )
            for entry in formats
        ),
    )
    click.echo(f"Bits include one float16 scale for each block of {BLOCK} weights.")
