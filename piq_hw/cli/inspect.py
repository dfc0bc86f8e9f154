import re
from collections import Counter

import click

from piq_hw.cli import _options
from piq_hw.cli._output import print_json, print_table, size


@click.command("inspect")
@click.argument("file", metavar="MODEL")
@click.option("--all", "every_layer", is_flag=True, help="List each layer's tensors apart.")
@_options.as_json
def command(file: str, every_layer: bool, as_json: bool) -> None:
    """List and check what a .piq file or a float checkpoint holds.

    \b
    Example:
      piq-hw inspect smol.piq
    """
    import msgspec

    from piq_hw.inspection import inspect

    result = inspect(file)
    if as_json:
        print_json(msgspec.to_builtins(result))
        return
    model = result.architecture
    if model:
        click.echo(
            f"{model.family}: {model.layers} layers of width {model.width}, {model.heads} heads, "
            f"{model.vocabulary:,} tokens, {'tied' if model.tied else 'untied'} embeddings"
        )
    lines = Counter(
        (
            re.sub(r"^layers\.\d+", "layers.*", t.name) if model and not every_layer else t.name,
            "x".join(map(str, t.shape)),
            t.format + (", gain" if t.gain else "") + (", Hadamard" if t.hadamard else ""),
            t.bytes,
        )
        for t in result.tensors
    )
    if result.gain_bytes:
        lines["gains", "", "float16", result.gain_bytes] = 1
    lines.update((name, "", "file", length) for name, length in result.files.items())
    print_table(
        ("tensor", ">count", ">shape", "format", ">size"),
        (
            (name, str(count), shape, format, size(count * length))
            for (name, shape, format, length), count in lines.items()
        ),
    )
    if result.file_bytes is None:
        click.echo("Not quantized; sizes are as float32. All weights are finite.")
        return
    click.echo(
        f"{size(result.file_bytes)}, {result.bits_per_weight:.3f} bits a weight in the blocks. "
        "All checksums match."
    )
