from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from piq_hw.cli import _decoding, _options, _paging
from piq_hw.cli._output import plain, print_json, progress_bar, size


@click.command("firmware")
@click.argument("file", metavar="FILE.piq", type=click.Path(path_type=Path))
@click.option(
    "--target",
    metavar="TARGET",
    required=True,
    help="esp32-p4, ulx3s, rpi5, m4-pro, wasm or a TOML file.",
)
@_options.output_folder
@click.option(
    "--context", type=int, help="Tokens to make room for.  [default: 512, or the most that fits]"
)
@_decoding.cache
@_paging.psram
@_paging.page_size
@_options.as_json
def command(file: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Write a project that runs a model on a device, or a web page.

    \b
    Examples:
      piq-hw firmware smol.piq --target rpi5 -o smol-pi
      piq-hw firmware smol.piq --target esp32-p4 --psram 32 -o smol-p4
    """
    from piq_hw.firmware.project import write_firmware

    with progress_bar() as progress:
        result = write_firmware(file, output, progress=progress, **options)
    if as_json:
        print_json(asdict(result))
        return
    click.echo(
        plain(
            f"Wrote {len(result.files)} files for {result.target}, with an image of "
            f"{size(result.image_bytes)} and a context of {result.context:,} tokens."
        )
    )
    click.echo(plain(f"{output / 'README.md'} says how to run it."))
