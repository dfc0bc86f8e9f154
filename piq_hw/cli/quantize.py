from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from piq_hw.cli import _options
from piq_hw.cli._output import plain, print_json, progress_bar, size
from piq_hw.formats.catalogue import CONSTANTS, DEFAULT_FORMAT, DEFAULT_HEAD_FORMAT, K_RANGE

_METHODS = {
    "calibrated": "Calibrated on {tokens:,} tokens of the text.",
    "sampled": "Calibrated on {tokens:,} tokens that the model sampled.",
    "fast": "Not calibrated. Without --fast the model comes out much better.",
    "nearest": "The weights were rounded as they are, with no calibration.",
}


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
@click.option(
    "-f",
    "--format",
    "weight_format",
    metavar="FORMAT",
    help=f"Format of the blocks; see `piq-hw formats`.  [default: {DEFAULT_FORMAT}, or ternary "
    "for a ternary checkpoint]",
)
@click.option(
    "--head-format",
    metavar="FORMAT",
    help=f"Format of the output head and the embedding.  [default: {DEFAULT_HEAD_FORMAT}]",
)
@click.option(
    "--calibrate",
    metavar="TEXT",
    type=click.Path(path_type=Path),
    help="Calibrate on this file.  [default: text that the model samples]",
)
@click.option(
    "--calibration-tokens",
    type=int,
    help="Tokens to calibrate on.  [default: 32768 of a text, or 16384 sampled]",
)
@click.option("--seed", type=int, default=0, show_default=True, help="For the sampled text.")
@click.option("--fast", is_flag=True, help="No calibration: seconds, at a much lower quality.")
@click.option("--nearest", is_flag=True, help="Only round: no calibration, gain or transform.")
@click.option("--portable", is_flag=True, help="Keep the blocks in a form that GGUF holds.")
@click.option(
    "--recipe",
    metavar="hybrid|KIND=FORMAT[:CONSTANT],...",
    help="A format or a constant for each kind of layer.",
)
@click.option("--budget", metavar="SIZE", help="Choose the formats for a file of, say, 30MB.")
@click.option(
    "--mid-rise/--no-mid-rise",
    default=None,
    help="Put the levels at codes + 1/2.  [default: in piq2, where it helps]",
)
@click.option("--search", is_flag=True, help="Search for ternary scales when only rounding.")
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
@click.option(
    "--threads", type=click.IntRange(min=1), help="Threads.  [default: the cores, up to 8]"
)
@_options.as_json
def command(
    model: str, output: Path, weight_format: str | None, as_json: bool, **options: Any
) -> None:
    """Quantize a checkpoint into a .piq file.

    MODEL is a name on the Hugging Face hub, a checkpoint's folder, a .gguf, a llama2.c .bin, or
    matrices in a .safetensors, .npy or .npz file. A model is calibrated, which takes minutes. Any
    of --alpha, -k and --constant replaces that with the plain formula:
    scale = alpha x constant / k.

    \b
    Examples:
      piq-hw quantize HuggingFaceTB/SmolLM2-135M -o smol.piq
      piq-hw quantize openai-community/gpt2 --calibrate notes.txt --budget 60MB -o gpt2.piq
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
    click.echo(_METHODS[result.method].format(tokens=result.calibration_tokens))
    if result.kept_ternary:
        click.echo(
            f"Matrices that were already ternary, and kept their trits: {result.kept_ternary}."
        )
    if options["budget"] or options["recipe"]:
        counts = (f"{count} in {name}" for name, count in sorted(result.formats.items()))
        click.echo(f"Matrices: {', '.join(counts)}.")
