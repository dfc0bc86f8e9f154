from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from piq_hw.cli import _options
from piq_hw.cli._output import plain, print_json, progress_bar, size
from piq_hw.formats.catalogue import CONSTANTS, DEFAULT_HEAD_FORMAT, K_RANGE


def _number_or_name(_context: click.Context, _option: click.Parameter, text: str | None) -> object:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


@click.command("quantize")
@click.argument("model")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE.piq",
    type=click.Path(path_type=Path),
    help="The file to write or replace.",
)
@_options.weight_format
@click.option(
    "--head-format",
    metavar="FORMAT",
    default=DEFAULT_HEAD_FORMAT,
    show_default=True,
    help="Format of the output head and the embedding.",
)
@click.option("--mid-rise", is_flag=True, help="Put the levels at codes + 1/2.")
@click.option("--search", is_flag=True, help="Search for scales in a ternary format too.")
@click.option(
    "--alpha",
    metavar="NUMBER|row|tensor|absmean",
    callback=_number_or_name,
    help="Plain formula: a number, the deviation of each row or tensor, or the mean magnitude.",
)
@click.option("-k", "--k", type=click.IntRange(K_RANGE[0], K_RANGE[-1]), help="Plain formula: k.")
@click.option("--constant", metavar="|".join(CONSTANTS), help="Plain formula: its constant.")
@click.option(
    "--tokenizer",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="A tokenizer.json or a llama2.c tokenizer, in place of the model's own.",
)
@click.option("--threads", type=click.IntRange(min=1), help="[default: the cores, up to 8]")
@_options.as_json
def command(model: str, output: Path, weight_format: str, as_json: bool, **options: Any) -> None:
    """Quantize a checkpoint into a .piq file.

    MODEL is a name on the Hugging Face hub, a checkpoint's folder, a llama2.c .bin, or matrices
    in a .safetensors, .npy or .npz file. Any of --alpha, -k and --constant replaces the search
    for scales with the plain formula: scale = alpha x constant / k.

    \b
    Examples:
      piq-hw quantize HuggingFaceTB/SmolLM2-135M -o smol.piq
      piq-hw quantize weights.npy -f piq2 --alpha row -k 3 -o weights.piq
    """
    from piq_hw.conversion import quantize_model

    with progress_bar() as progress:
        result = quantize_model(model, output, weight_format, progress=progress, **options)
    if result.family and not result.has_tokenizer:
        click.echo("Warning: found no tokenizer to store. Give one with --tokenizer.", err=True)
    if as_json:
        print_json(asdict(result))
        return
    content = f"{result.family} with a {result.head_format} head" if result.family else "matrices"
    click.echo(
        f"Wrote {plain(result.output)} in {result.seconds:.1f} s: {size(result.file_bytes)}, "
        f"{result.format} {content}, {result.bits_per_weight:.3f} bits a weight."
    )
