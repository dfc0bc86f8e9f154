from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from piq_hw.cli import _options
from piq_hw.cli._output import plain, print_json, progress_bar

_FILE = click.Path(path_type=Path)


def _k(_context: Any, _option: Any, text: str | None) -> int | str | None:
    return int(text) if text and text.isdecimal() else text and text.lower()


@click.command("train")
@click.argument("file", metavar="FILE.piq", type=_FILE)
@click.option("--against", metavar="MODEL", required=True, help="The float checkpoint.")
@click.option("--text", metavar="FILE", type=_FILE, required=True, help="UTF-8 text to train on.")
@click.option("-o", "--output", metavar="OUT.piq", type=_FILE, required=True, help="The result.")
@click.option("--tokens", type=int, help="The most to train on.  [default: 65536]")
@click.option("--block-epochs", type=int, help="Passes over them for each block.  [default: 1]")
@click.option("--epochs", type=int, help="Passes for the whole model.  [default: 1]")
@click.option("--learning-rate", type=float, help="A factor on the built-in rates.  [default: 1]")
@click.option(
    "-k",
    "--k",
    metavar="K|auto",
    callback=_k,
    help="Start again from step = alpha x pi / k; auto chooses k for each matrix.",
)
@click.option("--seed", type=int, help="For sampling and shuffling.  [default: 0]")
@click.option("--device", help="cpu, cuda or cuda:N.  [default: a GPU if there is one]")
@click.option("--threads", type=click.IntRange(1, 255), help="Threads.  [default: one a core]")
@_options.as_json
def command(file: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Train a quantized model to follow its float model. Run it again to resume.

    \b
    Example:
      piq-hw train smol.piq --against HuggingFaceTB/SmolLM2-135M --text wiki.train.raw -o best.piq
    """
    from piq_hw.training.method import train

    given = {name: value for name, value in options.items() if value is not None}
    with progress_bar() as progress:
        result = train(file, output=output, progress=progress, **given)
    if as_json:
        print_json(asdict(result))
        return
    outcome = (
        "the trained model" if result.improved else "a copy of the model given, as it is better"
    )
    click.echo(
        f"KL on {result.held_out_tokens:,} held-out tokens: {result.kl_before:.4f} before, "
        f"{result.trained_kl:.4f} after {result.seconds:,.0f} s on {result.tokens:,} tokens "
        f"({result.device}).\nWrote {plain(str(output))}: {outcome}."
    )
