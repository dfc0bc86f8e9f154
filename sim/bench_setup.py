"""What both benches start from: their settings, and stimulus that the seed decides."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from piq_hw.engines.benches import read_settings
from piq_hw.formats.catalogue import list_formats
from piq_hw.hardware.job import Job
from piq_hw.simulators.cases import Case, random_case, random_job

PERIOD_NS = 10
SETTINGS = read_settings(Path())
DESIGN = SETTINGS.engine


def random_for(test: str) -> np.random.Generator:
    """Each test has its own stimulus, whichever others run."""
    return np.random.default_rng([SETTINGS.seed, zlib.crc32(test.encode())])


def some_cases(random: np.random.Generator, count: int, words: int = 200) -> list[Case]:
    """Every other one is in the design's own format."""
    others = list_formats()
    formats = [
        others[random.integers(len(others))] if n % 2 else DESIGN.format for n in range(count)
    ]
    return [random_case(random, random_job(random, DESIGN, format, words)) for format in formats]


def native_case(random: np.random.Generator, rows: int, columns: int) -> Case:
    return random_case(random, Job(DESIGN, DESIGN.format, rows, min(columns, DESIGN.max_columns)))


def pauses(random: np.random.Generator) -> Iterator[bool]:
    """Spells of full rate, of single idle cycles and of long gaps."""
    while True:
        share = random.choice([0.0, 0.2, 0.5, 1.0])
        yield from (random.random(random.integers(1, 40)) < share).tolist()
