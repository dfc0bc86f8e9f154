"""Estimated tokens a second on an ESP32-P4, and the largest model that keeps up with a reader."""

from collections.abc import Iterator
from itertools import count, product, takewhile
from typing import cast

from piq_hw.bench._measure import Figure, Settings
from piq_hw.cost.estimate import Estimate
from piq_hw.cost.mcu import estimate_on_mcu
from piq_hw.families.registry import read_config, tensor_specs
from piq_hw.formats.catalogue import DEFAULT_HEAD_FORMAT, get_format
from piq_hw.hardware.design import round_up
from piq_hw.inference.devices import shapes_planner
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.simulation import simulate
from piq_hw.targets.loading import load_target, with_psram
from piq_hw.targets.schema import McuTarget

_TARGET, _CONTEXT, _BASIS = "esp32-p4", 128, "estimated"
_CASES = tuple(product(("piq2", "piq3"), (8, 16, 32)))
_READING_PACE = 5
"""Tokens a second: about 230 words a minute."""
_HEAD_WIDTH = 32


def run(settings: Settings) -> Iterator[Figure]:
    for format, psram in _CASES:
        result = simulate(
            settings.model, target=_TARGET, format=format, psram=psram, context=_CONTEXT
        )
        assert result.paging and result.bytes_read is not None
        name = f"{format}, {psram} MB" + ", not fitting" * (not result.fits)
        yield Figure(f"{name}: read a token", result.bytes_read / 1e6, "MB", "exact")
        yield Figure(name, result.tokens_per_second, "tokens/s", _BASIS)
        if faster := result.paging.lifts.get("storage at its ceilings"):
            yield Figure(f"{name}, storage at its ceilings", faster, "tokens/s", _BASIS)
    for format, psram in _CASES:
        sizes = (_llama(width, format, psram) for width in count(2 * _HEAD_WIDTH, _HEAD_WIDTH))
        *_, best = takewhile(lambda e: e.fits and e.tokens_per_second >= _READING_PACE, sizes)
        name = f"{format}, {psram} MB: largest Llama at {_READING_PACE} tokens/s"
        yield Figure(name, best.macs / 1e6, "million weights", _BASIS)


def _llama(width: int, format: str, psram: int) -> Estimate:
    """In the proportions of llama2.c's stories42M, which is 512 wide."""
    config = {
        "model_type": "llama",
        "hidden_size": width,
        "intermediate_size": round_up(width * 8 // 3, 32),
        "num_hidden_layers": width // 64,
        "num_attention_heads": width // _HEAD_WIDTH,
        "vocab_size": 32000,
        "tie_word_embeddings": True,
    }
    model = read_config(config)
    formats = {"block": get_format(format), "head": get_format(DEFAULT_HEAD_FORMAT)}
    tensors = [
        StoredTensor(spec, formats.get(spec.role), spec.role in formats, spec.role in formats)
        for spec in tensor_specs(model)
    ]
    board = cast(McuTarget, with_psram(load_target(_TARGET), psram))
    return estimate_on_mcu(board, shapes_planner(tensors, model), tensors, _CONTEXT)
