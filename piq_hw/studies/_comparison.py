"""Variants of one real model, each scored against one pass of the float model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.errors import InputError
from piq_hw.evaluation.chunks import DEFAULT_CONTEXT, read_chunks
from piq_hw.evaluation.scoring import Baseline, float_transformer, score
from piq_hw.families.registry import tensor_specs
from piq_hw.inference.arithmetic import FLOAT, Arithmetic, as_floats
from piq_hw.inference.decoder import TransformerDecoder
from piq_hw.inference.text import TextCodec
from piq_hw.inference.transformer import Transformer
from piq_hw.models import is_quantized
from piq_hw.reference.functions import Floats
from piq_hw.studies._methods import Method, Rounded
from piq_hw.studies._study import Result, Row, Settings, column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MODEL = "openai-community/gpt2"  # Its rows are whole blocks of llama.cpp's K types.
_CHUNKS = 4
_PANELS = {
    "KL": "KL, in nats",
    "bits": "bits a value",
    "GMAC/s": "G MAC/s",
    "seconds": "CPU seconds to make",
}


def open_float_model(name: str) -> tuple[Transformer, TextCodec]:
    if is_quantized(name):
        raise InputError(f"{name} is already quantized. Name the float checkpoint.")
    checkpoint = open_checkpoint(name)
    model, tokenizer = float_transformer(checkpoint), checkpoint.tokenizer()
    if tokenizer is None:
        raise InputError(f"{name} has no tokenizer. Name a checkpoint that has one.")
    return model, TextCodec(tokenizer)


class Comparison:
    def __init__(self, settings: Settings) -> None:
        text, self.name = settings.scored_text(), settings.model or _MODEL
        model, codec = open_float_model(self.name)
        self._context = min(DEFAULT_CONTEXT, model.architecture.max_context)
        chunks = read_chunks(text, codec, _CHUNKS, self._context)
        self.specs, self._progress = tensor_specs(model.architecture), settings.progress
        self.model = replace(model, weights=cache(model.weights))
        self._baseline = Baseline(self.model, chunks)
        self._rows: list[Row] = []
        self._float_perplexity = math.nan

    def quantize(self, label: str, has: str, method: Method, embeddings: bool = False) -> None:
        """Add a row for the blocks' matrices under `method`."""
        chosen = [s for s in self.specs if s.role == "block" or (embeddings and s.role != "array")]
        matrices = {}
        for done, spec in enumerate(chosen):
            self._progress(label, done, len(chosen))
            matrices[spec.name] = method(spec, as_floats(self.model.weights(spec.name)))
        self.add_matrices(label, has, matrices, {}, sum(m.seconds for m in matrices.values()))

    def add_matrices(
        self,
        label: str,
        has: str,
        matrices: Mapping[str, Rounded],
        arrays: Mapping[str, Floats],
        seconds: float,
    ) -> None:
        size = sum(matrix.bytes for matrix in matrices.values())
        first = [matrix for name, matrix in matrices.items() if name.startswith("layers.0.")]
        costs = {
            "bits": 8 * size / sum(matrix.floats.size for matrix in matrices.values()),
            "MB": size / 1e6,
            "GMAC/s": _speed(first),
            "seconds": seconds,
        }
        changed = {**arrays, **{name: matrix.floats for name, matrix in matrices.items()}}
        self.add(label, has, costs, changed)

    def add(
        self,
        label: str,
        has: str,
        costs: Row,
        changed: Mapping[str, Floats],
        arithmetic: Arithmetic = FLOAT,
    ) -> None:
        variant = replace(
            self.model,
            weights=lambda name: changed[name] if name in changed else self.model.weights(name),
            arithmetic=arithmetic,
        )
        decoder = TransformerDecoder(variant, self._context)
        scores = score(decoder, self._baseline, lambda _, *work: self._progress(label, *work))
        self._float_perplexity = scores.float_perplexity
        quality = {
            "perplexity": scores.perplexity,
            "KL": scores.kl,
            "+/-": scores.kl_standard_error,
        }
        self._rows.append({"method": label, "has": has, **quality, **costs})

    def result(self, notes: str) -> Result:
        caption = (
            f"{self.name} on {len(self._baseline.chunks)} chunks of {self._context} tokens, where "
            f"its float perplexity is {self._float_perplexity:,.2f}; +/- is the KL's standard "
            f"error. All that a row does not round stays float32. {notes}"
        )
        if "GMAC/s" in self._rows[0]:
            caption += (
                " Bits and MB count the rounded matrices with their scales. GMAC/s is for the "
                "first block's products with a vector, in the cache, on one thread. Seconds are "
                "the CPU's."
            )
        return Result(self._rows, self._draw, caption)

    def _draw(self, figure: "Figure") -> None:
        rows = self._rows
        names = [name for name in _PANELS if any(row.get(name) is not None for row in rows)]
        widths = [2 if name == "KL" else 1 for name in names]
        panels = figure.subplots(1, len(names), sharey=True, width_ratios=widths)
        for axes, name in zip(panels, names, strict=True):
            values = column(rows, name)
            spread = [each or 0 for each in column(rows, "+/-")] if name == "KL" else None
            bars = axes.barh(column(rows, "method"), [v or 0 for v in values], xerr=spread)
            axes.bar_label(bars, ["-" if v is None else f"{v:.3g}" for v in values], padding=2)
            axes.set(xlabel=_PANELS[name])
            axes.margins(x=0.45)
        panels[0].invert_yaxis()
        figure.suptitle(self.name, parse_math=False)


def _speed(matrices: Sequence[Rounded]) -> float | None:
    timers = [matrix.time_product for matrix in matrices if matrix.time_product]
    if len(timers) < len(matrices):
        return None
    return sum(matrix.floats.size for matrix in matrices) / sum(each() for each in timers) / 1e9
