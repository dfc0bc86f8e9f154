"""A whole model with its queries and keys rounded: with a rho for each head, and with rho = 0."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Self

import numpy as np

from piq_hw.errors import InputError
from piq_hw.evaluation.chunks import read_chunks
from piq_hw.evaluation.scoring import Baseline, Progress, score, standard_error
from piq_hw.inference.decoder import DecoderSettings, TransformerDecoder, reference_transformer
from piq_hw.inference.text import TextCodec
from piq_hw.inference.transformer import Tokens, Transformer
from piq_hw.piqfile.reader import PiqFile
from piq_hw.product_optimal import HeadQuantizer, lloyd_max, tune_heads
from piq_hw.product_optimal.checks import check_count
from piq_hw.product_optimal.quantizer import Quantizer
from piq_hw.reference.functions import Floats
from piq_hw.reference.transform import hadamard


@dataclass(frozen=True)
class TunedHeads:
    bits: int
    rhos: list[tuple[float, ...]]
    """By layer and key head."""
    kl: float
    untuned_kl: float
    """With rho = 0 in every head."""
    difference_standard_error: float | None
    """Of `kl - untuned_kl`, from the spread of that difference between chunks."""


@dataclass(frozen=True)
class Tuning:
    bits: int
    chunk: Tokens
    """[1, positions], and none of those that are scored."""

    @classmethod
    def read(
        cls, bits: int | None, text: str | os.PathLike[str] | None, codec: TextCodec, scored: Tokens
    ) -> Self:
        if bits is None or text is None:
            raise InputError("--query-key-bits and --calibrate go together. Give both, or neither.")
        check_count("--query-key-bits", bits, 2, 8)
        chunk = read_chunks(Path(text), codec, 1, scored.shape[1])
        if (scored == chunk).all(axis=1).any():
            raise InputError(f"{text} opens with text that is scored. Give another in --calibrate.")
        return cls(bits, chunk)

    def score(
        self, file: PiqFile, settings: DecoderSettings, baseline: Baseline, progress: Progress
    ) -> TunedHeads:
        """On the reference, as no other back end rounds queries."""
        model = reference_transformer(file, settings.threads or 1)

        def kl_by_chunk(label: str, quantizers: Sequence[Quantizer]) -> list[float]:
            def rounded(layer: int, heads: Floats) -> Floats:
                # The transform spreads outlier channels, changes no logit, and undoes itself.
                return hadamard(np.array([*map(quantizers[layer], hadamard(heads))], np.float32))

            variant = replace(model, round_heads=rounded)
            decoder = TransformerDecoder(variant, settings.context, settings.cache)
            return score(decoder, baseline, lambda _, *work: progress(label, *work)).kl_by_chunk

        layers = self._tune(model, progress)
        tuned = kl_by_chunk("scoring, rho tuned", layers)
        untuned = kl_by_chunk("scoring, rho = 0", [lloyd_max(1 << self.bits).by_peak] * len(layers))
        return TunedHeads(
            bits=self.bits,
            rhos=[layer.rhos for layer in layers],
            kl=fmean(tuned),
            untuned_kl=fmean(untuned),
            difference_standard_error=standard_error(np.subtract(tuned, untuned)),
        )

    def _tune(self, model: Transformer, progress: Progress) -> list[HeadQuantizer]:
        x, tuned = model.embed(self.chunk), []
        for layer in range(model.architecture.layers):
            progress("tuning rho", layer, model.architecture.layers)
            queries, keys, _ = model.heads(layer, x)
            tuned.append(tune_heads(hadamard(queries[0]), hadamard(keys[0]), 1 << self.bits))
            x = model.block(layer, x)
        return tuned
