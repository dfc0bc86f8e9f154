"""Reads streams back by the rules in docs/engine-streams.md, one bit at a time."""

import numpy as np
import pytest

from piq_hw.formats.catalogue import get_format
from piq_hw.hardware.design import design_engine
from piq_hw.hardware.job import Job
from piq_hw.hardware.stream import activation_beats, row_ranges, sum_bytes, weight_words
from piq_hw.simulators.cases import random_weights

DESIGNS = [("piq3", 171), ("piq3", 32), ("piq2", 8), ("ternary", 128), ("ternary", 48)]
DESIGNS += [("nf3", 16), ("nf4", 4), ("ternary", 24, "adders")]


def engine_for(format, lanes, datapath=None):
    return design_engine(format, lanes, datapath=datapath)


def digits_of(design, field):
    tables, negative, digits = design.tables, [], {}
    for table in range(tables):
        negative.append((field >> table & 1) ^ (negative[table & table - 1] if table else 0))
        places = range(tables + table, design.slice_bits, tables)
        address = sum((field >> place & 1) << n for n, place in enumerate(places))
        if design.digits.radix == 2:
            group = [1, *(1 - 2 * (address >> n & 1) for n in range(4))]
        else:
            group = [(address + 13) // 3**n % 3 - 1 for n in range(3)]
        for n, digit in enumerate(group):
            digits[table + n * tables] = -digit if negative[table] else digit
    return np.array([digits[column] for column in range(design.tile)])


def read_back(job, stream):
    design, words = job.design, (int.from_bytes(word.tobytes(), "little") for word in stream)
    rows = job.bundles * design.bundle_rows
    levels = np.zeros((rows, job.tiles * design.tile), int)
    scales = np.zeros((rows, job.blocks), np.uint16)
    short = job.tiles - (job.blocks - 1) * design.tiles_per_block
    order = [*range(job.tiles - short, job.tiles), *range(job.tiles - short)]
    stops = range(4 * job.first_panel_bundles, 4 * job.bundles + 1, 4 * job.panel_bundles)
    for start, stop in zip([0, *stops], stops, strict=False):
        for tile in order:
            ends_block = tile == job.tiles - 1 or (tile + 1) * design.tile % 256 == 0
            for row_set in range(start, stop):
                first = row_set * design.slices
                if ends_block and row_set % (design.tile // 16) == 0:
                    word = next(words)
                    for n in range(design.tile // 16 * design.slices):
                        scales[first + n, tile * design.tile // 256] = word >> 16 * n & 0xFFFF
                for _ in range(job.planes):
                    word = next(words)
                    for n in range(design.slices):
                        part = levels[first + n, tile * design.tile : (tile + 1) * design.tile]
                        part *= design.digits.radix
                        part += digits_of(design, word >> n * design.slice_bits)
    assert next(words, None) is None
    return (levels - job.offset) * 2.0 ** (job.sum_exponent + 24), scales


@pytest.mark.parametrize("format", ["piq3", "piq2-mid", "ternary5", "piq8-mid", "nf4"])
@pytest.mark.parametrize("engine", DESIGNS, ids=str)
def test_the_stream_spells_each_level_and_scale(engine, format):
    design = engine_for(*engine)
    job = Job(design, get_format(format), 5 * design.bundle_rows - 1, 330)
    codes, scales = random_weights(np.random.default_rng(1), job.format, job.rows, job.columns)
    stream = weight_words(job, codes, scales)
    levels, read_scales = (read_back_by_rows if design.by_rows else read_back)(job, stream)
    expected = np.array(job.format.levels)[codes.astype(int) - job.format.code_min]
    assert np.array_equal(levels[: job.rows, : job.columns], expected)
    assert np.array_equal(read_scales[: job.rows], scales.view(np.uint16))
    assert not read_scales[job.rows :].any()
    assert stream.size == job.stream_bytes


def read_back_by_rows(job, stream):
    words = iter(stream.view("<u2").astype(int))
    codebook = np.array([next(words)[0] for _ in range(job.codebook_words)]).astype(np.int8)
    levels = np.zeros((job.bundles, job.design.slices, job.tiles, 16), int)
    scales = np.zeros((job.bundles, job.design.slices, job.blocks), np.uint16)
    for row_set in range(job.bundles):
        for tile in np.roll(range(job.tiles), job.tiles - (job.blocks - 1) * 16):
            for plane in range(job.planes):
                bits = next(words)[:, None] >> np.arange(16) & 1
                levels[row_set, :, tile] = 2 * levels[row_set, :, tile] + (bits if plane else -bits)
            if tile == job.tiles - 1 or tile % 16 == 15:
                scales[row_set, :, tile // 16] = next(words)
    assert next(words, None) is None
    levels = codebook[levels & 15] if job.word >> 37 else levels
    return levels.reshape(-1, 16 * job.tiles) + (not job.offset) / 2, scales.reshape(-1, job.blocks)


@pytest.mark.parametrize(
    ("format", "datapath", "bits"),
    [("nf3", "multipliers", 3), ("nf4", "multipliers", 4), ("nf4", "adders", 8)],
)
def test_a_codebook_streams_at_its_own_width_where_the_engine_holds_it(format, datapath, bits):
    job = Job(design_engine(format, 32, datapath=datapath), get_format(format), 9600, 1024)
    assert 8 * job.stream_bytes / (job.rows * job.columns) == pytest.approx(bits + 1 / 16, abs=1e-3)


@pytest.mark.parametrize("engine", DESIGNS, ids=str)
def test_a_matrix_in_ranges_gives_the_same_stream(engine):
    design = engine_for(*engine)
    job = Job(design, design.format, 2999, 700)
    codes, scales = random_weights(np.random.default_rng(2), job.format, job.rows, job.columns)
    ranges = list(row_ranges(job, 100_000))
    assert len(ranges) > 5
    pieces = [weight_words(job, codes[a:b], scales[a:b], a) for a, b in ranges]
    assert np.array_equal(np.concatenate(pieces), weight_words(job, codes, scales))


def test_activations_come_last_block_first_with_zeros_in_empty_places():
    job = Job(design_engine("piq3", 64), get_format("piq3"), 1, 258)
    beats = activation_beats(job, (np.arange(258) % 100 + 1).astype(np.int8)).reshape(5, 65)
    assert beats[0].tolist() == [57, 58] + [0] * 63
    assert beats[1].tolist() == [*range(1, 65), 0]


def test_sums_are_72_bit_integers():
    job = Job(design_engine("piq3", 64), get_format("piq3"), 3, 1)
    beats = sum_bytes(job, np.array([-(2.0**-25), 2.0**45 + 1, -(2.0**44) - 0.5]))
    values = [int.from_bytes(beat.tobytes(), "little", signed=True) for beat in beats]
    assert values == [-1, 2**70 + 2**25, -(2**69) - 2**24] + [0] * 9
