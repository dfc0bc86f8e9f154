"""KL, perplexity and size of a piq3 model under each way of quantizing it, on --text."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from piq_hw.bench._measure import DEFAULT_MODEL, Figure, Settings, timed_command
from piq_hw.errors import InputError

# For WikiText-2, calibrated on its validation split: the most KL, and the most megabytes.
_GOALS = {DEFAULT_MODEL: (0.28, 66), "openai-community/gpt2": (0.12, 70)}
_SAMPLED_ALLOWANCE = 1.2


def run(settings: Settings) -> Iterator[Figure]:
    if settings.text is None or not settings.text.is_file():
        raise InputError("the quality benchmark needs a text to score on. Name a file with --text.")
    text = [f"--calibrate={settings.calibration}"] if settings.calibration else []
    ways = [
        *([("--calibrate", text, 1.0)] if text else []),
        ("default", [], _SAMPLED_ALLOWANCE),
        ("--portable", ["--portable", *text], None),
        ("--fast", ["--fast"], None),
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "m.piq")
        for name, options, allowance in ways:
            timed_command("quantize", settings.model, "-o", path, *options)
            against = ("--against", settings.model, "--text", settings.text)
            scores = timed_command("eval", path, *against, "--no-layers").output
            kl = bits = size = ""
            if allowance and settings.model in _GOALS:
                most_kl, most_size = _GOALS[settings.model]
                kl, bits, size = (f"at most {n:g}" for n in (most_kl * allowance, 3.1, most_size))
            yield Figure(f"{name}, KL", scores["kl"], "nats", goal=kl)
            yield Figure(f"{name}, perplexity", scores["perplexity"], "")
            yield Figure(f"{name}, blocks", scores["bits_per_weight"], "bits a weight", goal=bits)
            yield Figure(f"{name}, file", scores["file_bytes"] / 1e6, "MB", goal=size)
    yield Figure("float, perplexity", scores["float_perplexity"], "")
