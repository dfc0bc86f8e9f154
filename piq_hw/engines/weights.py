"""The file that `piq-hw weights` writes."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from piq_hw.cost.part import part_problem, place_in_part
from piq_hw.errors import InputError
from piq_hw.files import replacing
from piq_hw.formats.catalogue import Format
from piq_hw.loading import Model, load
from piq_hw.piqfile.layout import multiplied_matrices
from piq_hw.targets.loading import TargetLike, load_fpga_target, target_argument


@dataclass(frozen=True)
class WeightFile:
    design: str
    memory: str
    file_bytes: int
    jobs: int
    alignment: int
    vector_bytes: int
    vector_alignment: int
    verilog_command: str
    """Writes the accelerator that runs this image."""


def write_weights(
    model: str | os.PathLike[str] | Model,
    output: str | os.PathLike[str],
    *,
    target: TargetLike,
    format: str | Format | None = None,
    on_chip: bool | None = None,
    **sizes: Any,
) -> WeightFile:
    """`format` and `sizes` name the accelerator, as for `choose_accelerator`."""
    file = (model if isinstance(model, Model) else load(model)).file
    board, matrices = load_fpga_target(target), multiplied_matrices(file.stored.values())
    placement = place_in_part(board, matrices, format=format, on_chip=on_chip, **sizes)
    if not placement.fits:
        raise InputError(placement.shortfall())
    plan, longest = placement.image, max(matrix.columns for matrix in matrices)
    if problem := part_problem(plan.accelerator, board, placement.on_chip, columns=longest):
        raise InputError(problem)
    inputs = (file.path, target)
    with replacing(Path(output), inputs=inputs) as partial, partial.open("wb") as image:
        for offset, piece in plan.pieces(file.codes_and_scales, file.fingerprint):
            image.seek(offset)
            image.write(piece.data)
    own = plan.accelerator
    options = placement.design_options(target_argument(target), sizes)
    return WeightFile(
        own.describe(),
        placement.memory.name,
        plan.size,
        len(plan.jobs),
        own.stripe_bytes,
        plan.vector_bytes,
        own.vector_burst_bytes,
        shlex.join(["piq-hw", "verilog", *options, "-o", "project"]),
    )
