"""Tokens through the Verilog, once the model is downloaded and the simulator built."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from piq_hw.bench._measure import Figure, Settings, timed_command
from piq_hw.conversion import quantize_model


def run(settings: Settings) -> Iterator[Figure]:
    command = ("simulate", settings.model, "--target", "kv260", "--off-chip", "--rtl")
    timed_command(*command)
    timed = timed_command(*command)
    result = timed.output
    yield Figure("a token through the Verilog", timed.seconds, "s", goal="under 30")
    yield Figure("its peak memory", timed.peak_bytes / 1e6, "MB", goal="under 1,000")
    yield Figure("mismatches", result["mismatches"], "rows", "simulated", "0")
    yield Figure(
        "error of the estimate", result["rtl_cycles"] - result["cycles"], "cycles", "simulated", "0"
    )
    yield Figure(
        "cycles that take a word", 100 * result["busy_share"], "%", "simulated", "97 or more"
    )
    padding = 100 * (1 - result["bytes"] / result["stream_bytes"])
    yield Figure("padding in the stream", padding, "%", "counted", "under 2")
    if "context" in result:  # Bare matrices generate nothing.
        yield from _generating(settings)


def _generating(settings: Settings) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        quantize_model(settings.model, path := Path(scratch, "m.piq"), fast=True)
        rtl, reference = (
            timed_command("run", path, "-p", "Once", "-n", "3", "--backend", backend).output
            for backend in ("rtl", "reference")
        )
    yield Figure("a token of run --backend rtl", 1 / rtl["tokens_per_second"], "s", goal="under 5")
    differs = rtl["logits_sha256"] != reference["logits_sha256"]
    yield Figure("hashes that differ from the reference's", differs, "", "simulated", "0")
