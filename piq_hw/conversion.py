"""From a checkpoint to a `.piq` file."""

import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from piq_hw.calibration.method import Calibration, Method
from piq_hw.calibration.sensitivity import sensitivities
from piq_hw.calibration.streams import Streams
from piq_hw.calibration.walk import quantized_tensors
from piq_hw.checkpoints.checkpoint import TOKENIZER, Checkpoint
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture
from piq_hw.files import replacing
from piq_hw.formats.catalogue import Format, get_format
from piq_hw.inference.arithmetic import Tensor
from piq_hw.models import default_recipe, is_quantized, with_tokenizer
from piq_hw.piqfile.layout import SUFFIX, StoredTensor, bits_per_weight
from piq_hw.piqfile.writer import file_bytes, write_piq
from piq_hw.quantizers.budget import Budget, parse_size
from piq_hw.quantizers.groups import GroupQuantizer
from piq_hw.quantizers.plan import Plan
from piq_hw.quantizers.recipe import Entry, parse_entries
from piq_hw.quantizers.rules import ScaleOptions

Progress = Callable[[str, int, int], None]

_PORTABLE_HEAD_FORMAT = "piq8"


@dataclass(frozen=True)
class Conversion:
    output: str
    family: str | None
    """None for bare matrices."""
    method: Method
    calibration_tokens: int
    format: str
    """That of most of the blocks' weights."""
    head_format: str | None
    formats: dict[str, int]
    """How many matrices have each."""
    kept_ternary: int
    """How many matrices were already ternary, and kept their trits."""
    bits_per_weight: float
    """Over the matrices of the blocks, with their scales, gains and padding."""
    file_bytes: int
    has_tokenizer: bool
    seconds: float


def quantize_model(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    format: str | Format | None = None,
    *,
    head_format: str | Format | None = None,
    recipe: str | None = None,
    budget: int | str | None = None,
    calibrate: str | os.PathLike[str] | None = None,
    calibration_tokens: int | None = None,
    seed: int = 0,
    fast: bool = False,
    nearest: bool = False,
    portable: bool = False,
    mid_rise: bool | None = None,
    alpha: ArrayLike | None = None,
    k: int | None = None,
    constant: str | None = None,
    search: bool = False,
    tokenizer: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Progress = lambda label, done, total: None,
) -> Conversion:
    """Quantize a checkpoint, half a block at a time, and write `output` whole or not at all.

    The options are those of `piq-hw quantize`. `progress` is told what is being done, the work
    done and the work in all.
    """
    began, path = time.perf_counter(), Path(output)
    options = ScaleOptions(alpha, k, constant, search)
    entries = () if recipe is None else parse_entries(recipe)
    text_path = None if calibrate is None else Path(calibrate)
    calibration = Calibration(text_path, calibration_tokens, seed, fast, nearest)
    head_format = head_format or (_PORTABLE_HEAD_FORMAT if portable else None)
    limit = None if budget is None else parse_size(budget)
    if limit is not None:
        if format or options.asks_for_formula or any(entry.constant for entry in entries):
            raise InputError("a budget chooses formats and scales. Drop it, or -f and the formula.")
        options = ScaleOptions(search=True)
        if head_format:  # Named in the recipe, it is not the budget's to choose.
            entries = (Entry("embeddings", get_format(head_format)), *entries)
    if is_quantized(source):
        raise InputError(f"{os.fspath(source)} is already quantized. Name the float checkpoint.")
    # Entered first, so that a bad output is refused before any download. Our own threads split
    # the work the same way however many they are, which BLAS's do not promise.
    with replacing(path, SUFFIX, (source, calibrate, tokenizer)) as partial, threadpool_limits(1):
        checkpoint = open_checkpoint(source)
        model, files = checkpoint.architecture, _files(checkpoint, tokenizer)
        defaults = default_recipe(checkpoint, format, head_format)
        chosen = replace(defaults, block_options=options, entries=entries)
        chosen.check([spec for spec in checkpoint.specs if spec.role != "array"])
        plan = Plan(checkpoint.specs, chosen, nearest or model is None, portable, mid_rise)
        text = calibration.read(model, plan, files.get(TOKENIZER))
        quantizer = GroupQuantizer(model, checkpoint.weights(), threads)
        plan = plan.keeping_trits(quantizer.weights)
        method, allowance = calibration.method(plan), None
        if limit is not None:
            allowance = Budget(plan, limit, lambda tried: file_bytes(model, tried.stored(), files))
        if model and method == "sampled":
            text = calibration.sample(model, quantizer.weights, threads, progress)
        if allowance:
            plan = allowance.spend(sensitivities(plan, quantizer, calibration, text, progress))
        streams = Streams(model, quantizer, text.tokens, text.samples) if model and text else None
        _write(partial, model, plan, files, quantized_tensors(plan, quantizer, streams), progress)
    return Conversion(
        output=str(path),
        family=model.family if model else None,
        method=method,
        calibration_tokens=text.tokens.size if text else 0,
        format=_main_format(plan),
        head_format=plan.members[-1].format.name if model else None,
        formats=dict(Counter(member.format.name for member in plan.members)),
        kept_ternary=len(plan.ternary),
        bits_per_weight=bits_per_weight(plan.stored()),
        file_bytes=path.stat().st_size,
        has_tokenizer=TOKENIZER in files,
        seconds=time.perf_counter() - began,
    )


def _files(checkpoint: Checkpoint, tokenizer: str | os.PathLike[str] | None) -> dict[str, bytes]:
    files, described = checkpoint.files(), with_tokenizer(checkpoint, tokenizer).tokenizer()
    return files | {TOKENIZER: described} if described else files


def _write(
    path: Path,
    model: Architecture | None,
    plan: Plan,
    files: Mapping[str, bytes],
    tensors: Iterator[Tensor],
    progress: Progress,
) -> None:
    done, total = 0, sum(math.prod(spec.shape) for spec in plan.specs)

    def produce(tensor: StoredTensor) -> Tensor:
        nonlocal done
        progress(tensor.spec.name, done, total)
        done += math.prod(tensor.spec.shape)
        return next(tensors)

    with path.open("wb") as file:
        write_piq(file, model, plan.stored(), files, produce)


def _main_format(plan: Plan) -> str:
    weights: Counter[str] = Counter()
    for member in plan.members:
        if member.spec.role == "block":
            weights[member.format.name] += math.prod(member.spec.shape)
    return weights.most_common(1)[0][0]
