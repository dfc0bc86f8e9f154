"""A `.piq` file against the checkpoint that it was made from."""

import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.errors import InputError
from piq_hw.evaluation.chunks import DEFAULT_CHUNKS, DEFAULT_CONTEXT, read_chunks
from piq_hw.evaluation.layers import LayerError, compare_layers
from piq_hw.evaluation.scoring import Baseline, Progress, Scores, float_transformer, score
from piq_hw.families.architecture import Architecture
from piq_hw.inference.backends import open_decoder
from piq_hw.inference.decoder import DecoderSettings, passing_transformer
from piq_hw.inference.generation import check_context, open_codec
from piq_hw.inference.transformer import Transformer
from piq_hw.loading import Model
from piq_hw.piqfile.layout import SUFFIX, bits_per_weight
from piq_hw.piqfile.reader import PiqFile
from piq_hw.runtime.names import DEFAULT_BACKEND

if TYPE_CHECKING:
    from piq_hw.evaluation.tuned_heads import TunedHeads

_SHORTEST_CONTEXT = 3
_SHAPE = ("family", "layers", "width", "hidden", "heads", "kv_heads", "head_width", "vocabulary")


@dataclass(frozen=True)
class Evaluation(Scores):
    bits_per_weight: float
    file_bytes: int
    context: int
    cache: str
    backend: str
    seconds: float
    layers: list[LayerError]
    tuned_heads: "TunedHeads | None"


def evaluate(
    model: str | os.PathLike[str] | Model,
    against: str | os.PathLike[str],
    text: str | os.PathLike[str],
    chunks: int = DEFAULT_CHUNKS,
    *,
    context: int | None = None,
    backend: str = DEFAULT_BACKEND,
    cache: str = "float32",
    threads: int | None = None,
    layers: bool = True,
    query_key_bits: int | None = None,
    calibrate: str | os.PathLike[str] | None = None,
    progress: Progress = lambda label, done, total: None,
) -> Evaluation:
    """Score a quantized model on the file `text`, beside the float checkpoint `against`.

    `context` is a chunk's length: 512, or the model's limit if that is less. With `query_key_bits`,
    it also scores queries and keys rounded to so many, with rho tuned on the file `calibrate`.
    """
    began = time.perf_counter()
    file = model.file if isinstance(model, Model) else PiqFile(Path(model))
    architecture = file.whole_model()
    if context is None:
        context = min(DEFAULT_CONTEXT, architecture.max_context)
    check_context(architecture, context, _SHORTEST_CONTEXT)
    settings = DecoderSettings(context, cache, threads)
    decoder = open_decoder(backend, file, settings)
    codec = open_codec(file)
    tokens = read_chunks(Path(text), codec, chunks, context)
    tuning = None
    if query_key_bits is not None or calibrate is not None:
        from piq_hw.evaluation.tuned_heads import Tuning  # It loads SciPy.

        tuning = Tuning.read(query_key_bits, calibrate, codec, tokens)
    original = open_original(file, against)
    baseline = Baseline(original, tokens)
    scores = score(decoder, baseline, progress)
    del decoder  # What follows needs its memory.
    heads = tuning.score(file, settings, baseline, progress) if tuning else None
    del baseline
    table = (
        compare_layers(original, passing_transformer(file), tokens[0], progress) if layers else []
    )
    return Evaluation(
        **asdict(scores),
        bits_per_weight=bits_per_weight(list(file.stored.values())),
        file_bytes=file.nbytes,
        context=context,
        cache=cache,
        backend=backend.lower(),
        seconds=time.perf_counter() - began,
        layers=table,
        tuned_heads=heads,
    )


def open_original(file: PiqFile, against: str | os.PathLike[str]) -> Transformer:
    """The float model that `file` was made from."""
    if Path(against).suffix.lower() == SUFFIX:
        raise InputError(f"{os.fspath(against)} is quantized. Compare with the float checkpoint.")
    checkpoint = open_checkpoint(against)
    _check_same_model(file, os.fspath(against), checkpoint.architecture)
    return float_transformer(checkpoint)


def _check_same_model(file: PiqFile, name: str, other: Architecture | None) -> None:
    remedy = f"Compare with the checkpoint that {file.path} was made from."
    if other is None:
        raise InputError(f"{name} holds bare matrices. {remedy}")
    for field in (*_SHAPE, "tied", "attention_bias", "feed_forward_bias"):
        ours, theirs = getattr(file.architecture, field), getattr(other, field)
        if ours != theirs:
            raise InputError(f"{name} has {field} {theirs}, not {ours}. {remedy}")
