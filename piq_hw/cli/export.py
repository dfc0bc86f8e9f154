from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

import click

from piq_hw.cli import _options
from piq_hw.cli._output import plain, print_json, print_table, progress_bar, size

_TREATMENTS = {
    "exact": "kept exactly",
    "scales rounded": "kept exactly; the smallest scales rounded",
    "transform undone": "multiplied out: GGUF has no gain or transform",
    "no block type": "multiplied out: no block type holds them",
    "requantized": "multiplied out and rounded to 8 bits",
}


@click.command("export")
@click.argument("model", metavar="MODEL.piq", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE.gguf",
    type=click.Path(path_type=Path),
    help="The file to write or replace.",
)
@_options.as_json
def command(model: Path, output: Path, as_json: bool) -> None:
    """Write a .piq model as a GGUF file for llama.cpp.

    A matrix with no gain or transform keeps its codes, in the smallest standard type that holds
    them. The others are multiplied out to F16. For a small file, quantize with --portable.

    \b
    Example:
      piq-hw quantize HuggingFaceTB/SmolLM2-135M --portable -o smol.piq
      piq-hw export smol.piq -o smol.gguf
    """
    from piq_hw.export.writer import export_model

    with progress_bar() as progress:
        result = export_model(model, output, progress=progress)
    for warning in result.warnings:
        click.echo(f"Warning: {warning}", err=True)
    undone = [m for m in result.matrices if m.treatment == "transform undone" and m.role == "block"]
    if undone:
        types = " or ".join(sorted({matrix.type for matrix in undone}))
        click.echo(
            f"Note: {len(undone)} of the blocks' matrices have a gain or transform, and were "
            f"multiplied out to {types}. For a small file, quantize with --portable.",
            err=True,
        )
    if as_json:
        print_json(asdict(result))
        return
    groups = defaultdict(list)
    for matrix in result.matrices:
        groups[matrix.role, matrix.format, matrix.type, matrix.treatment].append(matrix.bytes)
    print_table(
        ("role", ">matrices", "format", "GGUF type", ">size", "codes"),
        (
            (role, str(len(sizes)), format, kind, size(sum(sizes)), _TREATMENTS[treatment])
            for (role, format, kind, treatment), sizes in groups.items()
        ),
    )
    click.echo(f"Wrote {plain(result.output)}: {size(result.file_bytes)}, {result.architecture}.")
