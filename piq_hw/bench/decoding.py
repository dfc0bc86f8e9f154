"""Tokens a second of a piq3 model, beside llama.cpp on the same model at equal threads."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from piq_hw.bench._bandwidth import read_bandwidth
from piq_hw.bench._llama_cpp import TRIES, quantize_gguf
from piq_hw.bench._measure import Figure, Settings, timed_python
from piq_hw.conversion import quantize_model
from piq_hw.cost.host import cache_bytes
from piq_hw.export.writer import export_model
from piq_hw.formats.chunks import core_count
from piq_hw.loading import load
from piq_hw.models import open_model

_DECODED = 128
_PROMPT = 500
_PEERS = ("Q3_K_S", "Q4_0")


def run(settings: Settings) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # Calibration changes the codes, but not the formats and transforms that set the speed.
        quantize_model(settings.model, folder / "m.piq", fast=True)
        export_model(folder / "m.piq", folder / "F16.gguf")
        for kind in _PEERS:
            quantize_gguf(folder / "F16.gguf", folder / f"{kind}.gguf", kind)
        for threads in sorted({1, core_count()}):
            yield from _compare(folder, threads)


def _compare(folder: Path, threads: int) -> Iterator[Figure]:
    model, label = load(folder / "m.piq"), f"{threads} thread{'s' * (threads > 1)}"
    assert model.architecture
    runs = [model.run([0], _DECODED, threads=threads, ignore_stop=True) for _ in range(TRIES)]
    decoding = max(each.tokens_per_second or 0 for each in runs)
    runs = [model.run(range(_PROMPT), 1, threads=threads) for _ in range(TRIES)]
    reading = max(each.prompt_tokens_per_second for each in runs)
    yield Figure(f"decoding, piq3, {label}", decoding, "tokens/s")
    yield Figure(f"prompt, piq3, {label}", reading, "tokens/s")

    weights = sum(m.format.matrix_bytes(m.rows, m.columns) for m in open_model(model).matrices)
    bandwidth = read_bandwidth(threads)
    share = (
        100
        * decoding
        * (weights + cache_bytes(model.architecture, _DECODED // 2, "float32"))
        / bandwidth
    )
    yield Figure(f"read bandwidth, {label}", bandwidth / 1e9, "GB/s")
    yield Figure(f"decoding's share of it, {label}", share, "%", goal="85 or more, or 2x Q3_K_S")
    for kind, goals in zip(
        _PEERS, (("2 or more, or 85% of the bandwidth", "over 1"), ("", "")), strict=True
    ):
        arguments = map(str, (folder / f"{kind}.gguf", threads, _DECODED, _PROMPT))
        speeds = timed_python("-m", "piq_hw.bench._llama_cpp", *arguments).output
        for work, own, peer, goal in zip(
            ("decoding", "prompt"), (decoding, reading), speeds, goals, strict=True
        ):
            yield Figure(f"{work}, {kind}, {label}", peer, "tokens/s")
            yield Figure(f"{work}, piq3 over {kind}, {label}", own / peer, "x", goal=goal)
