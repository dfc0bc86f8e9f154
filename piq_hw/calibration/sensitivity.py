"""How much quantizing each matrix moves a model's predictions.

One run of the model for each matrix would take time quadratic in its depth. So the layers are cut
into a few bands, and one run measures a kind of matrix in a band.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from piq_hw.calibration.method import Calibration
from piq_hw.calibration.moments import token_means, token_sums
from piq_hw.calibration.tokens import CalibrationTokens
from piq_hw.evaluation.scoring import log_softmax
from piq_hw.families.architecture import Architecture
from piq_hw.families.registry import EMBEDDING
from piq_hw.formats.catalogue import get_format
from piq_hw.formats.chunks import in_threads
from piq_hw.inference.decoder import finite_logits
from piq_hw.inference.transformer import Transformer
from piq_hw.quantizers.budget import energy
from piq_hw.quantizers.groups import GroupQuantizer, Tensors
from piq_hw.quantizers.plan import Plan
from piq_hw.quantizers.statistics import InputStatistics
from piq_hw.reference.functions import Floats

_PROBE_FORMAT = get_format("piq4")  # Fine enough that the divergence grows as the squared error.
_PROBE_TOKENS = 1024
_STATISTICS_TOKENS = 4096
_POSITIONS = 256
_BANDS = 4


def sensitivities(
    plan: Plan,
    quantizer: GroupQuantizer,
    calibration: Calibration,
    text: CalibrationTokens | None,
    progress: Callable[[str, int, int], None],
) -> dict[str, float]:
    """For each of `plan.free`. `text` is what the model will be calibrated on, if it will be."""
    model, weights = quantizer.architecture, quantizer.weights
    if model is None:
        return {name: energy(weights[name]) for name in plan.free}
    probed = text or calibration.sample(model, weights, quantizer.threads, progress, _PROBE_TOKENS)
    return _divergences(model, plan, quantizer, probed, text is not None, progress)


def _divergences(
    architecture: Architecture,
    plan: Plan,
    quantizer: GroupQuantizer,
    text: CalibrationTokens,
    calibrated: bool,
    progress: Callable[[str, int, int], None],
) -> dict[str, float]:
    """For each matrix whose format `plan` leaves free, the KL that the probe costs there."""
    free = [member.spec for member in plan.members if member.spec.name in plan.free]
    plan = replace(plan, formats=dict.fromkeys(plan.free, _PROBE_FORMAT))
    positions = min(_POSITIONS, text.tokens.shape[1])
    tokens = text.tokens[: max(1, _PROBE_TOKENS // positions), :positions]
    others = text.tokens[-max(1, _STATISTICS_TOKENS // text.tokens.shape[1]) :]
    samples = CalibrationTokens(others).samples
    probes: Tensors = {}

    def make_probes(names: tuple[str, ...], x: Floats) -> None:
        statistics = None
        if calibrated:
            mean, moments = token_means(names[0], [token_sums(x.reshape(-1, x.shape[-1]))])
            statistics = InputStatistics(mean, moments, samples)
        probes.update(quantizer.quantize(plan.groups[names[0]], statistics))

    def float_model() -> Transformer:
        return Transformer(architecture, cache(lambda name: quantizer.weights[name].read()))

    def variant(model: Transformer, matrices: list[str]) -> Transformer:
        swapped = {key for name in matrices for key in (name, f"{name}.bias") if key in probes}
        return replace(model, weights=lambda n: probes[n] if n in swapped else model.weights(n))

    runs: dict[tuple[str, int], list[str]] = {}
    for spec in free:
        if spec.role == "block":
            band = _layer(spec.name) * _BANDS // architecture.layers
            runs.setdefault((spec.kind, band), []).append(spec.name)
    model = float_model()
    exact, watched = model.embed(tokens), model.embed(others if calibrated else tokens[:1, :1])
    states: dict[tuple[str, ...], Floats] = {}
    if EMBEDDING in plan.free:
        probes.update(quantizer.quantize(plan.groups[EMBEDDING]))
        states[(EMBEDDING,)] = variant(model, [EMBEDDING]).embed(tokens)
    for layer in range(architecture.layers):
        progress("measuring sensitivity", layer, architecture.layers)
        model = float_model()
        probes.clear()
        watched = replace(model, watch=make_probes).block(layer, watched)
        states |= {tuple(run): exact for run in runs.values() if _layer(run[0]) == layer}
        work = [(variant(model, list(run)), layer, state) for run, state in states.items()]
        advanced = in_threads(lambda job: Transformer.block(*job), work, quantizer.threads)
        states, exact = dict(zip(states, advanced, strict=True)), model.block(layer, exact)

    model, scored = float_model(), slice(positions // 2, None)
    expected = _log_probabilities(model, exact[:, scored])

    def divergence(model: Transformer, state: Floats) -> float:
        gaps = expected - _log_probabilities(model, state[:, scored])
        return max(float(np.vecdot(np.exp(expected), gaps).mean()), 0.0)

    found = dict.fromkeys(plan.free, 0.0)
    for run, state in states.items():
        found |= dict.fromkeys(run, divergence(model, state) / len(run))
    if (head := plan.members[-1].spec.name) in plan.free:
        replace(model, watch=make_probes).head(watched[:, ::4])
        found[head] += divergence(variant(model, [head]), exact)
    return found


def _layer(name: str) -> int:
    return int(name.split(".")[1])


def _log_probabilities(model: Transformer, state: Floats) -> Floats:
    return log_softmax(finite_logits(model.head(state), "the float model"))
