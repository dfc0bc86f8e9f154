import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

from piq_hw import list_formats
from piq_hw.formats.catalogue import MAX_COLUMNS, block_count, get_format
from piq_hw.formats.scales import fit_span
from piq_hw.reference.product import exact_sums, scale_sums


def sums_in_fractions(format, codes, scales, activations):
    sums = []
    for row, row_scales in zip(codes.tolist(), scales.tolist(), strict=True):
        book = format.codebook
        halves = [2 * book[c - format.code_min] if book else 2 * c + format.mid_rise for c in row]
        terms = [h * a for h, a in zip(halves, activations.tolist(), strict=True)]
        sums.append(
            sum(
                Fraction(sum(terms[256 * block :][:256]), 2) * Fraction(scale)
                for block, scale in enumerate(row_scales)
            )
        )
    return sums


@pytest.mark.parametrize("format", list_formats(), ids=lambda format: format.name)
@pytest.mark.parametrize("columns", [1, 172, 257, 1536])
def test_sums_are_exact(format, columns):
    rng = np.random.default_rng(columns)
    codes = rng.integers(format.code_min, format.code_max + 1, (4, columns), np.int8)
    bits = rng.integers(0, 0x7C00, (4, block_count(columns)), np.uint16)
    scales = fit_span(bits.view(np.float16) * rng.choice(np.float16([-1, 1]), bits.shape))
    activations = rng.integers(-128, 128, columns, np.int8)
    case = (format, codes, scales, activations)
    assert exact_sums(*case).tolist() == sums_in_fractions(*case)


@pytest.mark.parametrize("name", ["piq3", "piq8", "piq8-mid"])
def test_the_longest_row_at_its_extremes_keeps_its_last_bit(name):
    format = get_format(name)
    codes = np.full((1, MAX_COLUMNS), format.code_min, np.int8)
    activations = np.full(MAX_COLUMNS, -128, np.int8)
    scales = np.full((1, block_count(MAX_COLUMNS)), 65504, np.float16)
    codes[0, -1], activations[-1], scales[0, -1] = 1, 1, 8 + 2**-7
    case = (format, codes, scales, activations)
    assert exact_sums(*case).tolist() == sums_in_fractions(*case)


def test_a_sum_is_rounded_before_the_scale_applies():
    assert scale_sums(np.array([2.0**24 + 1]), np.float32(3), -4).tolist() == [3 * 2.0**20]


def test_an_output_head_needs_little_memory():
    codes, scales = np.ones((49152, 576), np.int8), np.ones((49152, 3), np.float16)
    tracemalloc.start()
    sums = exact_sums(get_format("piq6"), codes, scales, np.ones(576, np.int8))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (sums == 576).all()
    assert peak < 4e6
