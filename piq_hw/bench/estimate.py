"""Seconds to a whole model's estimate, beside ZigZag on one transformer block of it."""

import json
from collections.abc import Iterator
from importlib.util import find_spec
from statistics import median

from piq_hw.bench._measure import Figure, Settings, timed_command, timed_python
from piq_hw.models import open_model


def run(settings: Settings) -> Iterator[Figure]:
    command = ("simulate", settings.model, "--target", "kv260")
    seconds = median(timed_command(*command).seconds for _ in range(5))
    yield Figure("whole model, with start-up", seconds, "s", goal="under 1")
    if find_spec("zigzag"):
        shapes = {
            m.kind: (m.rows, m.columns)
            for m in open_model(settings.model).matrices
            if m.kind != "head"
        }
        peer = timed_python("-m", "piq_hw.bench._zigzag", json.dumps(list(shapes.values())))
        yield Figure("ZigZag, one block, with start-up", peer.seconds, "s")
        yield Figure("ZigZag's time over ours", peer.seconds / seconds, "x", goal="2 or more")
