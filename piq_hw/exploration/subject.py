"""The model that is explored: how it is quantized, and its estimators in each pair of formats."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

from piq_hw.checkpoints.checkpoint import Checkpoint
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.cost.quality import Method
from piq_hw.errors import InputError
from piq_hw.estimator import Estimator
from piq_hw.exploration.defaults import FORMATS, HEAD_FORMATS, WIDE_HEAD_FORMATS
from piq_hw.formats.catalogue import Format, get_format
from piq_hw.models import (
    checkpoint_source,
    default_recipe,
    is_quantized,
    open_model,
    with_tokenizer,
)
from piq_hw.quantizers.plan import best_grid

_Names = Sequence[str | None]


@dataclass(frozen=True)
class Subject:
    """All but `model` are options of `quantize`."""

    model: str
    calibrate: Path | None = None
    fast: bool = False
    tokenizer: Path | None = None

    def __post_init__(self) -> None:
        if self.quantized and (self.calibrate or self.fast or self.tokenizer):
            raise InputError(
                f"{self.model} is quantized already. Leave --calibrate, --fast and --tokenizer "
                "out, or name the float checkpoint."
            )
        if self.calibrate and self.fast:
            raise InputError("--fast uses no calibration. Drop it, or --calibrate.")

    @cached_property
    def quantized(self) -> bool:
        return is_quantized(self.model)

    @property
    def method(self) -> Method:
        return "calibrated" if self.calibrate else "fast" if self.fast else "sampled"

    def estimators(self, formats: _Names, head_formats: _Names) -> list[Estimator]:
        """A `.piq` has one pair of formats, and a ternary checkpoint one format for its blocks."""
        if self.quantized:
            pairs = product(formats or [None], head_formats or [None])
            sources = [open_model(self.model, format=f, head_format=h) for f, h in pairs]
            return [Estimator(sources[0])]
        checkpoint = with_tokenizer(open_checkpoint(self.model), self.tokenizer)
        if checkpoint.architecture is None:
            if head_formats or self.calibrate:
                raise InputError(
                    "bare matrices have no head or calibration. Leave those options out."
                )
            head_formats = HEAD_FORMATS[:1]
        elif self.calibrate:  # A text that the printed commands would refuse is refused now.
            from piq_hw.calibration.method import Calibration

            Calibration(self.calibrate).text_tokens(checkpoint.architecture, checkpoint.tokenizer())
        blocks = formats or ([None] if checkpoint.ternary else FORMATS)
        written = dict.fromkeys(
            _as_written(checkpoint, block, head)
            for block in blocks
            for head in head_formats or _suited_heads(block)
        )
        return [Estimator(checkpoint_source(self.model, checkpoint, *pair)) for pair in written]

    def anywhere(self) -> "Subject":
        """With paths that hold in any working folder."""
        calibrate, tokenizer = (p and p.absolute() for p in (self.calibrate, self.tokenizer))
        return Subject(absolute_source(self.model), calibrate, self.fast, tokenizer)


def _as_written(
    checkpoint: Checkpoint, block: str | None, head: str | None
) -> tuple[Format, Format]:
    """A design is named as the file that `quantize` makes for it: `piq2-mid` for `piq2`."""
    recipe = default_recipe(checkpoint, block, head)
    as_is = checkpoint.architecture is None or checkpoint.ternary
    blocks = recipe.block_format if as_is else best_grid(recipe.block_format)
    return blocks, best_grid(recipe.head_format)


def _suited_heads(block: str | None) -> tuple[str, ...]:
    return WIDE_HEAD_FORMATS if block and get_format(block).bits_per_weight > 6 else HEAD_FORMATS


def absolute_source(model: str) -> str:
    return os.fspath(Path(model).absolute()) if Path(model).exists() else model


def takes_calibration(estimator: Estimator) -> bool:
    """Kept trits and the plain formula do not, and `quantize` refuses a text for them."""
    return any(tensor.gain for tensor in estimator.tensors if tensor.spec.role == "block")
