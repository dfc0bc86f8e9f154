"""Queries and keys with rho tuned for each head, beside INT8 and FP8, on real models."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from piq_hw.errors import InputError
from piq_hw.evaluation.chunks import read_chunks
from piq_hw.inference.text import TextCodec
from piq_hw.inference.transformer import Tokens
from piq_hw.product_optimal import baselines, compander, logit_errors, tune_heads
from piq_hw.product_optimal.quantizer import Quantizer
from piq_hw.reference.functions import Floats
from piq_hw.studies._comparison import open_float_model
from piq_hw.studies._study import Result, Row, Settings, column, distinct, where

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MODELS = ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M")
_TOKENS = 256
_RHOS = (0.0, 0.3, 0.6, 0.8, 0.95)
_BASELINES: dict[int, dict[str, Quantizer]] = {
    8: {"INT8": baselines.int8, "FP8": baselines.fp8},
    4: {"NF4": baselines.nf4, "NVFP4": baselines.nvfp4},
}


def run(settings: Settings) -> Result:
    models = [settings.model] if settings.model else _MODELS
    rows = [row for name in models for row in _rows(name, settings)]

    def draw(figure: "Figure") -> None:
        panels = figure.subplots(1, len(models), squeeze=False, sharex=True, sharey=True)[0]
        for axes, name in zip(panels, distinct(rows, "model"), strict=True):
            for bits in _BASELINES:
                own = where(rows, model=name, bits=bits)
                labels = [f"{row['quantizer']} ({bits} bits)" for row in own]
                axes.bar_label(axes.barh(labels, column(own, "error")), fmt="%.3g", padding=2)
            axes.set(xscale="log", xlabel="relative error of the logits")
            axes.set_title(name, parse_math=False)
            axes.margins(x=0.15)
        panels[0].invert_yaxis()

    caption = (
        "Relative error of the causal logits, the mean over all key heads, after any rotary "
        f"embedding. Rho is tuned on {_TOKENS} tokens and scored on {_TOKENS} others. Each vector "
        "is scaled by its peak, unless by rms. `better` counts the heads with less error than "
        "under INT8, or at 4 bits NF4; `rho` is the heads' mean."
    )
    return Result(rows, draw, caption)


def _rows(name: str, settings: Settings) -> Iterator[Row]:
    errors: dict[tuple[int, str], list[float]] = defaultdict(list)
    rhos: dict[tuple[int, str], list[float]] = defaultdict(list)
    for queries, keys in _heads(name, settings):
        for bits, fixed in _BASELINES.items():
            tuning = (queries[0], keys[0], 1 << bits, _RHOS)
            tuned = {
                "compander, tuned": tune_heads(*tuning, compander),
                "refined, tuned": tune_heads(*tuning),
                "compander, tuned, by rms": tune_heads(*tuning, compander, by_peak=False),
            }
            untuned = baselines.lloyd_max(1 << bits).by_peak
            methods: dict[str, Quantizer] = {**fixed, "Lloyd-Max": untuned, **tuned}
            for method, rounding in methods.items():
                scored = (queries[1], keys[1])
                errors[bits, method] += logit_errors(*scored, *map(rounding, scored)).tolist()
            for method, quantizer in tuned.items():
                rhos[bits, method] += quantizer.rhos
    for (bits, method), each in errors.items():
        wins = np.less(each, errors[bits, next(iter(_BASELINES[bits]))])
        yield {
            "model": name,
            "bits": bits,
            "quantizer": method,
            "error": float(np.mean(each)),
            "heads": len(each),
            "better": int(wins.sum()),
            "rho": float(np.mean(rhos[bits, method])) if (bits, method) in rhos else None,
        }


def _heads(name: str, settings: Settings) -> Iterator[tuple[Floats, Floats]]:
    """Each layer's queries and keys: first for the tuning text, then for the scored one."""
    settings.scored_text()
    model, codec = open_float_model(name)
    length = min(_TOKENS, model.architecture.max_context)
    x = model.embed(_two_chunks(settings, codec, length))
    for layer in range(model.architecture.layers):
        settings.progress(name, layer, model.architecture.layers)
        held = replace(model, weights=cache(model.weights))
        yield held.heads(layer, x)[:2]
        x = held.block(layer, x)


def _two_chunks(settings: Settings, codec: TextCodec, length: int) -> Tokens:
    """Without a text of its own, tuning takes the scored text's second chunk."""
    text = settings.scored_text()
    scored, *others = read_chunks(text, codec, 2, length)
    if settings.calibration:
        others = list(read_chunks(settings.calibration, codec, 1, length))
    if not others or (others[0] == scored).all():
        raise InputError(
            f"{text} leaves no other text to tune on. Give a longer one, or another in --calibrate."
        )
    return np.stack([others[0], scored])
