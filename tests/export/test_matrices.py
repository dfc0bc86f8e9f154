import gguf
import numpy as np
import pytest

from piq_hw import QuantizedTensor, list_formats, quantize
from piq_hw.export.matrices import encode_matrix
from piq_hw.formats.catalogue import block_count, get_format
from piq_hw.reference.transform import InputTransform
from tests.samples import gaussian, relative_error

# For rows of whole blocks of 256, and of 32.
TYPES = {
    "ternary": ("TQ1_0", "Q4_0"),
    "ternary5": ("TQ1_0", "Q4_0"),
    "pi-ternary": ("TQ1_0", "Q4_0"),
    "piq2": ("TQ2_0", "Q4_0"),
    "piq2-mid": ("Q2_K", "Q4_0"),
    "piq3": ("Q3_K", "Q4_0"),
    "piq3-mid": ("Q4_0", "Q4_0"),
    "piq4": ("Q4_0", "Q4_0"),
    "piq4-mid": ("Q4_K", "Q5_0"),
    "piq6": ("Q6_K", "Q8_0"),
    "piq6-mid": ("Q8_0", "Q8_0"),
    "piq8": ("Q8_0", "Q8_0"),
    "nf3": ("Q8_0", "Q8_0"),
    "nf4": ("Q8_0", "Q8_0"),
    **dict.fromkeys(("lloyd3", "lloyd4", "product3", "product4"), ("Q8_0", "Q8_0")),
}


def random_tensor(format, columns, exponent=0, transform=None):
    """Every code, under scales of both signs and zero."""
    format, random = get_format(format), np.random.default_rng(0)
    codes = random.integers(format.code_min, format.code_max + 1, (40, columns))
    scales = random.uniform(0.01, 1, (40, block_count(columns))) * random.choice([-1, 1], (40, 1))
    scales[3, 0] = 0
    return QuantizedTensor(format, codes, scales, exponent, transform)


def read_back(encoded):
    return gguf.dequantize(encoded.data, encoded.type)


@pytest.mark.parametrize("format", TYPES)
@pytest.mark.parametrize(("columns", "place"), [(512, 0), (576, 1)])
def test_codes_are_kept_exactly_in_the_smallest_type(format, columns, place):
    tensor = random_tensor(format, columns)
    encoded = encode_matrix("w", tensor)
    assert (encoded.type.name, encoded.treatment) == (TYPES[format][place], "exact")
    assert np.array_equal(read_back(encoded), tensor.dequantize())


@pytest.mark.parametrize("format", list_formats(), ids=lambda format: format.name)
def test_every_format_has_a_form_at_any_width(format):
    tensor = random_tensor(format, 172)
    encoded = encode_matrix("w", tensor)
    assert (encoded.type.name, encoded.treatment) == ("F16", "no block type")
    assert np.array_equal(encoded.data, tensor.dequantize().astype(np.float16))


def test_no_type_holds_the_widest_mid_rise_grid():
    assert encode_matrix("w", random_tensor("piq8-mid", 256)).treatment == "no block type"


def test_a_matrix_of_many_chunks():
    tensor = quantize(gaussian(2100, 256), "ternary")
    assert np.array_equal(read_back(encode_matrix("w", tensor)), tensor.dequantize())


@pytest.mark.parametrize(
    ("exponent", "kind", "treatment", "error"),
    [
        (-5, "Q3_K", "exact", 0),
        (-12, "Q3_K", "scales rounded", 1e-3),
        (-30, "F32", "no block type", 0),
        (20, "F32", "no block type", 0),
    ],
)
def test_an_exponent_goes_into_the_scales_while_float16_holds_them(
    exponent, kind, treatment, error
):
    tensor = random_tensor("piq3", 256, exponent)
    encoded = encode_matrix("w", tensor)
    assert (encoded.type.name, encoded.treatment) == (kind, treatment)
    assert relative_error(read_back(encoded), tensor.dequantize()) <= error


@pytest.mark.parametrize(
    ("columns", "requantize", "kind", "error"),
    [(256, False, "F16", 4e-4), (256, True, "Q8_0", 1e-2), (172, True, "F16", 4e-4)],
)
def test_a_transform_is_multiplied_out(columns, requantize, kind, error):
    transform = InputTransform(np.exp(gaussian(columns) / 4), hadamard=True)
    tensor = random_tensor("piq6", columns, transform=transform)
    encoded = encode_matrix("w", tensor, requantize)
    assert encoded.type.name == kind
    assert relative_error(read_back(encoded), tensor.dequantize()) < error


@pytest.mark.parametrize(("size", "type"), [(1, "F16"), (1e6, "F32")])
def test_the_largest_weight_of_any_chunk_of_rows_sets_the_type(size, type):
    weights = gaussian(1200, 500)
    weights[600, 7] = -size
    tensor = quantize(weights, "piq8")
    encoded = encode_matrix("w", tensor)
    assert encoded.type.name == type
    assert np.array_equal(encoded.data, tensor.dequantize().astype(encoded.data.dtype))
