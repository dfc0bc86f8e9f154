"""From a checkpoint to a `.piq` file."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from piq_hw.checkpoints.checkpoint import TOKENIZER, Checkpoint
from piq_hw.checkpoints.opening import open_checkpoint, read_tokenizer
from piq_hw.errors import InputError
from piq_hw.files import replacing
from piq_hw.formats.catalogue import DEFAULT_FORMAT, DEFAULT_HEAD_FORMAT, Format, get_format
from piq_hw.models import is_quantized
from piq_hw.piqfile.layout import SUFFIX, StoredTensor, bits_per_weight
from piq_hw.piqfile.writer import write_piq
from piq_hw.quantizers.recipe import Recipe
from piq_hw.quantizers.rules import ScaleOptions
from piq_hw.tensor import QuantizedTensor


@dataclass(frozen=True)
class Conversion:
    output: str
    family: str | None
    """None for bare matrices."""
    format: str
    head_format: str | None
    bits_per_weight: float
    """Over the matrices of the blocks, with their scales and padding."""
    file_bytes: int
    has_tokenizer: bool
    seconds: float


def quantize_model(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    format: str | Format = DEFAULT_FORMAT,
    *,
    head_format: str | Format = DEFAULT_HEAD_FORMAT,
    mid_rise: bool = False,
    alpha: ArrayLike | None = None,
    k: int | None = None,
    constant: str | None = None,
    search: bool = False,
    tokenizer: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Callable[[str, int, int], None] = lambda name, done, total: None,
) -> Conversion:
    """Quantize a checkpoint, one tensor at a time, and write `output` whole or not at all.

    The options from `mid_rise` to `search` are those of `quantize`, and apply to the blocks.
    `progress` is told each tensor's name, the weights done and the weights in all.
    """
    began, path = time.perf_counter(), Path(output)
    options = ScaleOptions(alpha, k, constant, search)
    recipe = Recipe(get_format(format, mid_rise), get_format(head_format), options)
    if is_quantized(source):
        raise InputError(f"{os.fspath(source)} is already quantized. Name the float checkpoint.")
    # Entered first, so that a bad output is refused before any download.
    with replacing(path) as partial:
        if not is_quantized(path):
            raise InputError(f"{path} does not end in {SUFFIX}. Name the output MODEL{SUFFIX}.")
        checkpoint = open_checkpoint(source)
        files = _files(checkpoint, tokenizer)
        weights = checkpoint.weights()
        tensors = [StoredTensor(spec, recipe.format_of(spec)) for spec in checkpoint.specs]
        done, total = 0, sum(math.prod(spec.shape) for spec in checkpoint.specs)

        def produce(tensor: StoredTensor) -> QuantizedTensor | NDArray[np.float32]:
            nonlocal done
            spec = tensor.spec
            progress(spec.name, done, total)
            done += math.prod(spec.shape)
            if tensor.format is None:
                return weights[spec.name].read()
            return recipe.quantizer(spec, weights[spec.name]).rows(threads=threads)

        with partial.open("wb") as file:
            write_piq(file, checkpoint.architecture, tensors, files, produce)
            file.flush()
            os.fsync(file.fileno())
    model = checkpoint.architecture
    return Conversion(
        output=str(path),
        family=model.family if model else None,
        format=recipe.block_format.name,
        head_format=recipe.head_format.name if model else None,
        bits_per_weight=bits_per_weight(tensors),
        file_bytes=path.stat().st_size,
        has_tokenizer=TOKENIZER in files,
        seconds=time.perf_counter() - began,
    )


def _files(checkpoint: Checkpoint, tokenizer: str | os.PathLike[str] | None) -> dict[str, bytes]:
    files = checkpoint.files()
    if tokenizer is None:
        own = checkpoint.tokenizer()
        return files | {TOKENIZER: own} if own else files
    if checkpoint.architecture is None:
        raise InputError("bare matrices have no use for a tokenizer. Leave it out.")
    return files | {TOKENIZER: read_tokenizer(Path(tokenizer), checkpoint.architecture.vocabulary)}
