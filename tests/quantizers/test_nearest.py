import ml_dtypes
import numpy as np
import pytest

from piq_hw import InputError, list_formats, quantize
from tests.samples import gaussian, relative_error

pytestmark = pytest.mark.filterwarnings("error")
every_format = pytest.mark.parametrize("format", list_formats(), ids=lambda format: format.name)


def test_ties_go_away_from_zero():
    step = float(np.float16(np.pi / 4))
    halves = np.float32([[0.5, -0.5, 2.5, -2.5, 9, -9]]) * step
    assert quantize(halves, alpha=1).codes.tolist() == [[1, -1, 3, -3, 3, -4]]
    wholes = np.float32([[1, -1, 0, 0.1]]) * step
    assert quantize(wholes, alpha=1, mid_rise=True).codes.tolist() == [[1, -2, -1, 0]]


@every_format
def test_zeros_stay_zeros(format):
    weights = gaussian(3, 600)
    weights[1] = weights[2, 256:512] = 0
    restored = quantize(weights, format).dequantize()
    assert restored[0].any()
    assert not restored[weights == 0].any()
    assert not quantize(weights * 0, format).dequantize().any()


@every_format
@pytest.mark.parametrize("size", [1e-35, 1e-9, 1e6, 1e9, 1e30])
def test_tiny_and_huge_weights_keep_the_usual_error(format, size):
    weights = gaussian(16, 300)
    usual = quantize(weights, format)
    assert usual.exponent == 0
    error = relative_error(quantize(weights * size, format).dequantize(), weights * size)
    assert error == pytest.approx(relative_error(usual.dequantize(), weights), rel=0.03)


def test_a_tiny_row_beside_ordinary_ones_keeps_the_usual_error():
    weights = gaussian(2, 512) * np.float32([[1], [1e-9]])
    assert relative_error(quantize(weights).dequantize()[1], weights[1]) < 0.22


def test_a_decayed_row_is_no_reason_to_refuse():
    weights = gaussian(2, 512) * np.float32([[1], [1e-21]])
    assert np.abs(quantize(weights).dequantize()[1]).max() < 1e-10


def test_subnormal_scales_round_up_so_that_nothing_clips():
    weights = np.float32([[1] * 256 + [128 * 1.4 * 2**-24]]) * np.float32([2**-6] * 256 + [1])
    assert quantize(weights, "piq8").dequantize()[0, -1] == pytest.approx(weights[0, -1], rel=0.01)


def test_a_block_below_the_span_is_rounded_with_its_raised_scale():
    weights = gaussian(1, 512) * np.float32([1e4, 1]).repeat(256)
    assert relative_error(quantize(weights, "piq8").dequantize()[:, 256:], weights[:, 256:]) < 0.02


@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (1, 172), (3, 257), (7, 576)])
def test_odd_shapes(shape):
    weights = gaussian(*shape)
    tensor = quantize(weights, "piq4")
    assert (tensor.codes.dtype, tensor.codes.shape) == (np.int8, shape)
    assert tensor.scales.shape == (shape[0], (shape[1] + 255) // 256)
    assert relative_error(tensor.dequantize(), weights) < 0.12


@pytest.mark.parametrize("options", [{}, {"k": 4}, {"format": "ternary"}])
@pytest.mark.parametrize(
    "variant",
    [
        lambda w: w.astype(ml_dtypes.bfloat16),
        lambda w: w.astype(np.float16),
        lambda w: w.astype(np.float64) / 3,
        lambda w: w.astype(">f4"),
        lambda w: w.T,
        lambda w: w[::-2, 3::2],
    ],
)
def test_any_type_or_layout_equals_its_float32_copy(variant, options):
    weights = variant(gaussian(300, 600))
    got = quantize(weights, **options)
    expected = quantize(np.array(weights, np.float32, order="C"), **options)
    assert np.array_equal(got.dequantize(), expected.dequantize())


def test_rows_do_not_depend_on_threads_or_neighbours():
    weights = gaussian(1500, 576)
    whole = quantize(weights, threads=3).dequantize()
    assert np.array_equal(whole[701:], quantize(weights[701:], threads=1).dequantize())


@pytest.mark.parametrize("options", [{}, {"alpha": 1}, {"format": "ternary"}])
@pytest.mark.parametrize("value", [np.inf, np.nan, 1e300])
def test_a_weight_that_is_not_finite_is_refused_by_name(value, options):
    weights = np.ones((1000, 576))
    weights[-1, -1] = value
    with pytest.raises(InputError, match="w7 holds a value that is not finite"):
        quantize(weights, name="w7", **options)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(4), "2-D"),
        (np.ones((0, 4)), "is 0x4"),
        (np.ones((1, 32769)), "32,768 columns"),
        (np.broadcast_to(1.0, (2**20 + 1, 30000)), "1,048,576 rows"),
        (np.ones((2, 2), complex), "real numbers"),
        ([["a"]], "real numbers"),
        ([[1], [1, 2]], "no array"),
        ([[3e38]], "limit of float32"),
        ([[1e6], [1e-9]], "times larger"),
    ],
)
def test_bad_matrices_are_refused(weights, message):
    with pytest.raises(InputError, match=f"w7 .*{message}|w7 {message}"):
        quantize(weights, name="w7")
