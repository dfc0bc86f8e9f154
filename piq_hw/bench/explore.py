"""Seconds to rate a model's designs on every target, and the error of the estimated KL."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from piq_hw.bench._measure import Figure, Settings, timed_command
from piq_hw.cost.quality_fit import held_out_ratios


def run(settings: Settings) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.html")
        runs = [timed_command("explore", settings.model, "-o", report) for _ in range(3)]
        report_bytes = report.stat().st_size
    yield Figure("designs", len(runs[0].output["points"]), "", "counted", goal="1,000 or more")
    seconds = median(run.seconds for run in runs)
    yield Figure("with start-up, the report and JSON", seconds, "s", goal="under 5")
    yield Figure("the same in CPU time", median(run.cpu_seconds for run in runs), "s")
    yield Figure("peak memory", runs[0].peak_bytes / 1e6, "MB")
    yield Figure("the report", report_bytes / 1e6, "MB", "counted")
    for model, ratios in held_out_ratios().items():
        for end, ratio in (("least", min(ratios)), ("most", max(ratios))):
            name = f"{model}, left out of the fit: measured over estimated KL, {end}"
            yield Figure(name, ratio, "x", "calculated")
