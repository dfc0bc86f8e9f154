"""Seconds and peak memory of `piq-hw quantize`, with no options and with --fast."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from piq_hw.bench._measure import DEFAULT_MODEL, Figure, Settings, timed_command
from piq_hw.checkpoints.opening import open_checkpoint


def run(settings: Settings) -> Iterator[Figure]:
    open_checkpoint(settings.model).weights()  # So that no download is timed.
    ways = [("--fast", ["--fast"], "under 20", ""), ("default", [], "under 300", "under 3")]
    if settings.calibration:
        ways.append(("--calibrate", [f"--calibrate={settings.calibration}"], "", ""))
    with tempfile.TemporaryDirectory() as folder:
        for name, options, *goals in ways:
            timed = timed_command("quantize", settings.model, "-o", Path(folder, "m.piq"), *options)
            seconds, memory = goals if settings.model == DEFAULT_MODEL else ("", "")
            yield Figure(f"{name}, time", timed.seconds, "s", goal=seconds)
            yield Figure(f"{name}, peak memory", timed.peak_bytes / 1e9, "GB", goal=memory)
