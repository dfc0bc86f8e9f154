"""One view of any model, float or quantized: its shapes at once, and its codes on demand."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import cast

from piq_hw.checkpoints.checkpoint import TOKENIZER, Checkpoint
from piq_hw.checkpoints.opening import open_checkpoint, read_tokenizer
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture
from piq_hw.formats.catalogue import (
    DEFAULT_FORMAT,
    DEFAULT_HEAD_FORMAT,
    MID_RISE_SUFFIX,
    Format,
    get_format,
)
from piq_hw.formats.trits import holds_trits
from piq_hw.hardware.image import Matrix
from piq_hw.hardware.stream import Codes, Scales
from piq_hw.inference.text import check_tokenizer
from piq_hw.loading import Model
from piq_hw.piqfile.layout import SUFFIX, StoredTensor, multiplied_matrices
from piq_hw.piqfile.reader import PiqFile
from piq_hw.quantizers.nearest import MatrixQuantizer
from piq_hw.quantizers.plan import Plan
from piq_hw.quantizers.recipe import Recipe
from piq_hw.tensor import QuantizedTensor

_TERNARY_FORMAT = "ternary"


class ModelSource:
    name: str
    architecture: Architecture | None
    """None for bare matrices."""
    matrices: tuple[Matrix, ...]
    """Those multiplied for one token, in order, with the output head."""
    other_bytes: int
    """Norms, biases, a table of positions and an untied embedding, as a `.piq` stores them."""

    def __init__(
        self,
        name: str,
        architecture: Architecture | None,
        tensors: list[StoredTensor],
        open_matrix: Callable[[str], QuantizedTensor | MatrixQuantizer],
        written: Callable[[], list[StoredTensor]] | None = None,
        tokenizer: Callable[[], bytes | None] = lambda: None,
    ) -> None:
        self.name, self.architecture, self.tokenizer = name, architecture, tokenizer
        self.matrices = multiplied_matrices(tensors)
        self.other_bytes = sum(t.nbytes for t in tensors if t.spec.role in ("array", "embedding"))
        self._names = {t.spec.name for t in tensors if t.format}
        self._open_matrix = open_matrix
        self._written = written or (lambda: tensors)

    def stored(self) -> list[StoredTensor]:
        """Every tensor with its transform, as the file has it or as `quantize` would write it."""
        return self._written()

    def quantized(self, name: str, start: int = 0, stop: int | None = None) -> QuantizedTensor:
        """Rows of a matrix: read from a `.piq`, or else quantized now, without calibration."""
        if name not in self._names:
            raise InputError(f"{self.name} has no matrix {name!r}. Take a name from `matrices`.")
        return self._open_matrix(name).rows(start, stop)

    def codes_and_scales(self, name: str, start: int, stop: int) -> tuple[Codes, Scales]:
        rows = self.quantized(name, start, stop)
        return rows.codes, rows.scales


def open_model(
    source: str | os.PathLike[str] | Model,
    *,
    format: str | Format | None = None,
    head_format: str | Format | None = None,
) -> ModelSource:
    """Open a name on the hub, a path or a loaded model, reading only configuration and headers.

    The formats default to piq3 (ternary for a ternary checkpoint) and piq6. A quantized model has
    its own, and refuses others; `piq2` also matches `piq2-mid`, which `quantize` writes for it.
    """
    if isinstance(source, Model):
        return _open_quantized(source.file, format, head_format)
    if is_quantized(source):
        return _open_quantized(PiqFile(Path(source)), format, head_format)
    return checkpoint_source(os.fspath(source), open_checkpoint(source), format, head_format)


def checkpoint_source(
    name: str, checkpoint: Checkpoint, format: str | Format | None, head_format: str | Format | None
) -> ModelSource:
    """A float checkpoint that is open already, in one pair of formats."""
    plan = Plan(checkpoint.specs, default_recipe(checkpoint, format, head_format), nearest=True)
    members = {member.spec.name: member for member in plan.members}

    @cache
    def open_matrix(name: str) -> MatrixQuantizer:
        member, weights = members[name], checkpoint.weights()[name]
        kept = replace(weights, ternary=weights.ternary and holds_trits(member.format))
        return MatrixQuantizer(kept, member.format, member.options)

    def written() -> list[StoredTensor]:
        blocks = (m.spec.name for m in plan.members if m.spec.role == "block")
        trits = {
            name for name in blocks if checkpoint.ternary and holds_trits(members[name].format)
        }
        return replace(plan, nearest=checkpoint.architecture is None, ternary=trits).stored()

    return ModelSource(
        name,
        checkpoint.architecture,
        plan.stored(),
        open_matrix,
        written,
        checkpoint.tokenizer,
    )


def with_tokenizer(checkpoint: Checkpoint, path: str | os.PathLike[str] | None) -> Checkpoint:
    """Its own, or the one at `path`. One that could not serve the model is refused now."""
    if (model := checkpoint.architecture) is None:
        if path is not None:
            raise InputError("bare matrices have no use for a tokenizer. Leave it out.")
        return checkpoint
    described = (
        checkpoint.tokenizer() if path is None else read_tokenizer(Path(path), model.vocabulary)
    )
    if described:
        check_tokenizer(described, model.vocabulary)
    return replace(checkpoint, tokenizer=lambda: described)


def default_recipe(
    checkpoint: Checkpoint, format: str | Format | None, head_format: str | Format | None
) -> Recipe:
    block_default = _TERNARY_FORMAT if checkpoint.ternary else DEFAULT_FORMAT
    return Recipe(
        get_format(format or block_default), get_format(head_format or DEFAULT_HEAD_FORMAT)
    )


def is_quantized(source: str | os.PathLike[str]) -> bool:
    return Path(source).suffix.lower() == SUFFIX


def _open_quantized(
    file: PiqFile, format: str | Format | None, head_format: str | Format | None
) -> ModelSource:
    asked = {"block": format, "head": head_format}
    for tensor in file.stored.values():
        wanted = asked.get(tensor.spec.role)
        if not (wanted and tensor.format):
            continue
        if get_format(wanted).name not in (
            name := tensor.format.name,
            name.removesuffix(MID_RISE_SUFFIX),
        ):
            raise InputError(
                f"{file.path} holds {tensor.spec.name!r} in {tensor.format.name}, not "
                f"{get_format(wanted).name}. Leave the format out, or name the float checkpoint."
            )
    return ModelSource(
        str(file.path),
        file.architecture,
        list(file.stored.values()),
        lambda name: cast(QuantizedTensor, file.passing_tensor(name)),
        tokenizer=lambda: file.file(TOKENIZER) if TOKENIZER in file.file_sizes else None,
    )
