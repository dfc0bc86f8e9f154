from pathlib import Path
from typing import Any

import click

from piq_hw.cli import _decoding, _options
from piq_hw.cli._output import print_json, print_table, progress_bar, size


@click.command("eval")
@click.argument("file", metavar="FILE.piq", type=click.Path(path_type=Path))
@click.option("--against", metavar="MODEL", required=True, help="The float checkpoint.")
@click.option(
    "--text", metavar="FILE", type=click.Path(path_type=Path), required=True, help="UTF-8 text."
)
@click.option(
    "--chunks",
    type=click.IntRange(1),
    metavar="N",
    default=16,
    show_default=True,
    help="Score this many chunks from the text's start.",
)
@click.option("--context", type=int, help="Tokens in a chunk.  [default: 512]")
@click.option("--layers/--no-layers", default=True, help="Make the table by layer.  [default: yes]")
@click.option(
    "--query-key-bits",
    type=int,
    metavar="N",
    help="Also score queries and keys at 2 to 8 bits: with rho tuned for each head, and at 0.",
)
@click.option(
    "--calibrate", metavar="FILE", type=click.Path(path_type=Path), help="Text to tune rho on."
)
@_decoding.backend
@_decoding.cache
@_decoding.threads
@_options.as_json
def command(file: Path, chunks: int, as_json: bool, **options: Any) -> None:
    """Measure a quantized model against its float model.

    \b
    Example:
      piq-hw eval smol.piq --against HuggingFaceTB/SmolLM2-135M --text wiki.test.raw
    """
    from dataclasses import asdict

    from piq_hw.evaluation.report import evaluate

    with progress_bar() as progress:
        result = evaluate(file, chunks=chunks, progress=progress, **options)
    if result.chunks < chunks:
        click.echo(f"Warning: the text fills only {result.chunks} of {chunks} chunks.", err=True)
    if as_json:
        print_json(asdict(result))
        return
    if result.layers:
        print_table(
            ("layer", ">error", ">spectral dB", ">phase rad", ">output error", ">attention error"),
            (
                (
                    layer.name,
                    _cell(layer.error),
                    _cell(layer.spectral_distortion_db, digits=1),
                    _cell(layer.phase_error),
                    _cell(layer.output_error),
                    _cell(layer.attention_error),
                )
                for layer in result.layers
            ),
        )
        click.echo()
    click.echo(
        f"perplexity  {result.perplexity:,.2f}, against {result.float_perplexity:,.2f} in float\n"
        f"KL          {result.kl:.4f}{_spread(result.kl_standard_error)} nats\n"
        f"top token   the same at {result.top_token_agreement:.1%} of "
        f"{result.scored_tokens:,} positions\n"
        f"size        {size(result.file_bytes)}, "
        f"{result.bits_per_weight:.3f} bits a weight in the blocks"
    )
    if heads := result.tuned_heads:
        click.echo(
            f"\nKL with queries and keys at {heads.bits} bits\n"
            f"rho = 0     {heads.untuned_kl:.4f}\n"
            f"rho tuned   {heads.kl:.4f}, a change of {heads.kl - heads.untuned_kl:+.4f}"
            f"{_spread(heads.difference_standard_error)}"
        )


def _spread(error: float | None) -> str:
    return "" if error is None else f" +/- {error:.4f}"


def _cell(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
