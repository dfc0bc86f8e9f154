"""Seeded jobs, with the sums that the reference gives for them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import starmap

import numpy as np
from numpy.random import Generator

from piq_hw.formats.catalogue import (
    BLOCK,
    SCALE_SPAN,
    Format,
    block_count,
    get_format,
    list_formats,
)
from piq_hw.formats.scales import fit_span
from piq_hw.hardware.design import Design
from piq_hw.hardware.job import JOB_FIELDS, Job, pack_job
from piq_hw.hardware.stream import Bytes, Codes, Scales, activation_beats, sum_bytes, weight_words
from piq_hw.reference.product import exact_sums

_LARGEST_SCALE = np.finfo(np.float16).max


@dataclass(frozen=True)
class Case:
    job: Job
    codes: Codes
    scales: Scales
    inputs: Codes
    activations: Bytes
    """This and the next two are the engine's streams."""
    words: Bytes
    sums: Bytes

    def __str__(self) -> str:
        return f"{self.job.format.name} {self.job.rows}x{self.job.columns}"


def make_case(job: Job, codes: Codes, scales: Scales, activations: Codes) -> Case:
    return Case(
        job,
        codes,
        scales,
        activations,
        activation_beats(job, activations),
        weight_words(job, codes, scales),
        sum_bytes(job, exact_sums(job.format, codes, scales, activations)),
    )


def random_activations(random: Generator, columns: int) -> Codes:
    return random.integers(-128, 128, columns, dtype=np.int8)


def random_weights(
    random: Generator, format: Format, rows: int, columns: int
) -> tuple[Codes, Scales]:
    """Every code, and scales of either sign from zero and subnormals to the largest."""
    codes = random.integers(format.code_min, format.code_max + 1, (rows, columns), np.int8)
    shape = (rows, block_count(columns))
    exponents = random.integers(0, 31, (rows, 1)) - random.integers(0, SCALE_SPAN, shape)
    bits = random.integers(0, 1 << 16, shape) & 0x83FF | exponents.clip(0) << 10
    bits[random.random(shape) < 0.05] &= 0x8000
    return codes, fit_span(bits.astype(np.uint16).view(np.float16))


def random_case(random: Generator, job: Job) -> Case:
    codes, scales = random_weights(random, job.format, job.rows, job.columns)
    return make_case(job, codes, scales, random_activations(random, job.columns))


def random_job(random: Generator, design: Design, format: Format, words: int) -> Job:
    """A shape from 1x1 up, of at most about `words` words. Small sizes are as likely as large."""
    per_bundle_tile = Job(design, format, 1, 1).weight_words
    cells = max(1, words // per_bundle_tile)
    columns = _log_uniform(random, min(design.max_columns, cells * design.tile))
    bundles = max(1, cells // Job(design, format, 1, columns).tiles)
    return Job(design, format, _log_uniform(random, bundles * design.bundle_rows), columns)


def _log_uniform(random: Generator, most: int) -> int:
    return int((most + 1) ** np.sqrt(random.random()))


def random_codebook(random: Generator, like: str) -> Format:
    """Its ends are those of int8."""
    format = get_format(like)
    inner = random.choice(np.arange(-127, 127), len(format.levels) - 2, replace=False)
    return replace(format, name="codebook", codebook=(-128, *sorted(inner.tolist()), 127))


def every_format(random: Generator, design: Design) -> Iterator[Case]:
    """One ragged job of two blocks in each format, and with two codebooks that no format has."""
    for format in (*list_formats(), *(random_codebook(random, n) for n in ("nf3", "nf4"))):
        rows = int(random.integers(1, 2 * design.bundle_rows))
        yield random_case(
            random,
            Job(design, format, rows, min(design.max_columns, BLOCK + int(random.integers(1, 70)))),
        )


def extreme_cases(design: Design) -> Iterator[Case]:
    return starmap(make_case, extreme_inputs(design))


def extreme_inputs(design: Design) -> Iterator[tuple[Job, Codes, Scales, Codes]]:
    """The ends of every range together, at the longest row."""
    for format, activation in (
        (design.format, 127),
        (get_format("piq8"), -128),
        (get_format("piq8-mid"), -128),
    ):
        job = Job(design, format, 4, design.max_columns)
        ends = np.array([format.code_min, format.code_max] * 2, np.int8)
        signed = np.array([1, 1, -1, -1], np.float16) * _LARGEST_SCALE
        yield (
            job,
            np.repeat(ends[:, None], job.columns, axis=1),
            np.repeat(signed[:, None], job.blocks, axis=1),
            np.full(job.columns, activation, np.int8),
        )


def rounding_cases(random: Generator, design: Design) -> Iterator[Case]:
    """Sums halfway between two floats, and as near to that as a second block can put them."""
    rows, format = 48, get_format("piq2")
    inputs = np.array([-127] * BLOCK + [1], np.int8)
    codes = np.zeros((rows, BLOCK + 1), np.int8)
    # 127 x 129 has 14 bits, and times an odd mantissa near 2,047 it has 25.
    codes[:, :64], codes[:, 64], codes[:, -1] = -2, -1, np.arange(rows) % 3 - 1
    exponents = random.integers(-14, 6, rows)
    ties = random.choice([-2047, -2045, 2045, 2047], rows) * 2.0**exponents
    nudges = 2.0 ** random.integers(np.maximum(exponents - 26, -24), exponents)
    scales = np.stack([ties, nudges], axis=1).astype(np.float16)
    yield make_case(Job(design, format, rows, BLOCK + 1), codes, scales, inputs)

    # 18,631 x 1,801 is 2^25 - 1, which rounds up to a power of two. Then the least sums, and zero.
    inputs = np.array([127, 127, 1], np.int8)
    codes = np.array([[127, 19, 89]] * 2 + [[0, 0, 1]] * 3 + [[0, 0, 0]], np.int8)
    scales = np.array([[1801], [-1801], [2.0**-24], [-(2.0**-24)], [-1], [-1]], np.float16)
    for name in ("piq8", "piq8-mid"):
        yield make_case(Job(design, get_format(name), *codes.shape), codes, scales, inputs)


def unrunnable_words(design: Design) -> Iterator[int]:
    """Job words that this design must refuse, each for one reason."""
    planes = design.plane_range
    for count in range(1 << JOB_FIELDS["planes"]):
        if count not in planes:
            yield pack_job(planes=count)
    for bit in range(design.max_tiles.bit_length() - 1, JOB_FIELDS["last_tile"]):
        yield pack_job(planes=planes[0], last_tile=1 << bit)
    for bit in range(JOB_FIELDS["reserved"]):
        yield pack_job(planes=planes[0], reserved=1 << bit)
    if not design.has_codebook:
        yield pack_job(planes=planes[0], codebook=1)
    if not design.digits.only_odd:
        yield pack_job(planes=planes[0], offset=1)
