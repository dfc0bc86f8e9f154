"""What the rv32 kernels do differently. `test_products.py` has the cases that all kernels share."""

import numpy as np
import pytest

from piq_hw import InputError, QuantizedTensor, quantize
from piq_hw.formats.catalogue import MAX_COLUMNS, get_format
from piq_hw.runtime.rv32.product import Rv32Product
from tests.inference.models import CONFIGS
from tests.runtime import harness
from tests.runtime.rv32.programs import built_by_gcc
from tests.runtime.test_c_interface import TOKENS, prepare, reference_logits
from tests.runtime.test_products import assert_same_bits
from tests.samples import gaussian

BACKENDS = ["native:rv32", "rv32"]


def random_tensor(format, rows, columns, scales=None):
    random, format = np.random.default_rng(0), get_format(format)
    codes = random.integers(format.code_min, format.code_max + 1, (rows, columns), np.int8)
    blocks = -(-columns // 256)
    return QuantizedTensor(
        format, codes, random.uniform(0.1, 1, (rows, blocks)) if scales is None else scales
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_scales_of_every_exponent_and_sign(backend):
    random = np.random.default_rng(0)
    tops = np.arange(31).repeat(16)[:, None]
    exponents = (tops - random.integers(0, 13, (len(tops), 5))).clip(0)
    signs_and_fractions = random.integers(0, 1 << 16, exponents.shape) & 0x83FF
    scales = (exponents << 10 | signs_and_fractions).astype(np.uint16).view(np.float16)
    scales[::7, 1] = 0
    for format in ("piq2", "piq8"):
        assert_same_bits(random_tensor(format, len(tops), 1100, scales), gaussian(1100), backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("scale", [2.0**-2, 2.0**6, 2.0**15])
def test_a_long_sum_just_beside_a_tie_is_rounded_once(backend, scale):
    """Two blocks differ in their scales' last bit, which alone decides it."""
    codes, scales = np.zeros((3, MAX_COLUMNS), np.int8), np.full((3, MAX_COLUMNS // 256), scale)
    x = np.ones(MAX_COLUMNS)
    x[:16384], x[16384], codes[:, :16384], codes[:, 16385] = 64, 127, 64, 4
    codes[:, -1], codes[:, -257] = (1, 0, -1), (-1, 0, 1)
    scales[:, -2:] = scale / 4096, scale / 4096 * (1 + 2**-10)
    tensor = QuantizedTensor("piq8", codes, scales)
    assert list(tensor.matvec(x, "reference") / scale) == [2**26 + 8, 2**26, 2**26]
    assert_same_bits(tensor, x, backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("format", ["piq2", "piq2-mid", "ternary", "piq3", "piq4", "piq6"])
def test_neither_half_of_a_word_overflows(backend, format):
    """Codes and activations at their ends, alike or opposite in the two halves."""
    ends, bits = get_format(format), np.arange(16)[:, None] >> np.arange(4) & 1
    codes = np.tile(np.where(bits, ends.code_min, ends.code_max).astype(np.int8), (8, 72))
    tensor = QuantizedTensor(format, codes, np.ones((128, 2)))
    for signs in 1 - 2 * bits:
        assert_same_bits(tensor, np.tile(signs, 72), backend)


@pytest.mark.parametrize(
    ("format", "goal"), [("piq2", 1.5), ("ternary", 1.5), ("piq3", 2.5), ("piq6", 4.5)]
)
def test_instructions_a_weight(format, goal):
    tensor, x = random_tensor(format, 576, 1536), gaussian(1536)
    expected = tensor.matvec(x, "reference")
    whole, paged = Rv32Product(tensor), Rv32Product(tensor, 8192 if goal < 2 else 18944)
    assert np.array_equal(whole(x, 1), expected)
    assert whole.counts.instructions <= goal * 576 * 1536
    # A page of one group still keeps both cores busy.
    assert np.array_equal(paged(x, 2), expected)
    assert paged.counts.serial_instructions < 0.55 * whole.counts.instructions


@pytest.mark.parametrize("format", ["piq2", "ternary", "piq3", "piq4", "piq6", "piq8", "nf3"])
def test_gcc_builds_the_same_bits_about_as_fast(format):
    tensor, x = random_tensor(format, 130, 1700), gaussian(1700)
    ours, theirs = Rv32Product(tensor), Rv32Product(tensor, program=built_by_gcc())
    assert theirs(x, 2).tobytes() == ours(x, 2).tobytes() == tensor.matvec(x, "reference").tobytes()
    assert theirs.counts.instructions < 1.1 * ours.counts.instructions


def test_a_matrix_larger_than_psram_streams():
    tensor, x = random_tensor("piq8", 4200, 2048), gaussian(2048)
    product = Rv32Product(tensor)
    assert np.array_equal(product(x, 1), tensor.matvec(x))
    assert product.counts.bytes_read > 0


@pytest.mark.parametrize("threads", [0, 3, 1.5])
def test_there_are_two_cores(threads):
    with pytest.raises(InputError, match="1 to 2"):
        quantize(gaussian(4, 9), "piq3").matvec(gaussian(9), "rv32", threads)


@pytest.mark.parametrize("format", ["piq2", "ternary", "piq4", "piq6", "nf3", "piq8"])
def test_under_sanitizers(tmp_path, format):
    expected = reference_logits(prepare(tmp_path, CONFIGS["llama"], format))
    for way in ({"batch": 1, "threads": 3}, {"guard_the_start": 1}):
        assert harness.run(tmp_path, kernels="rv32", context=len(TOKENS), **way).stdout == expected
