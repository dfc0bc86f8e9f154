import numpy as np
import pytest

from piq_hw import InputError, QuantizedTensor, quantize
from tests.samples import gaussian, relative_error


def test_the_worked_example_of_the_specification():
    tensor = quantize([[0.1, -0.2, 0.3, -0.4, 0.5, -0.6, 0.7, -0.8]], "piq3", alpha=1, k=4)
    assert tensor.packed.tobytes() == bytes.fromhex("24D775")
    assert tensor.scales.tobytes() == bytes.fromhex("483A")
    assert tensor.matvec([1, 2, 3, 4, 5, 6, 7, 8]).view(np.uint32).tolist() == [0xC097EFE0]


def test_a_weight_is_level_times_scale_times_exponent():
    tensor = QuantizedTensor("piq2-mid", [[-2] * 256 + [1]], [[0.5, -3]], exponent=-2)
    assert tensor.dequantize().tolist() == [[-1.5 * 0.5 / 4] * 256 + [1.5 * -3 / 4]]


@pytest.mark.parametrize("size", [1e-9, 1, 1e6])
def test_the_product_is_near_the_float_one_and_ignores_threads(size):
    tensor, x = quantize(gaussian(1000, 576) * size, "piq3-mid"), gaussian(576, seed=1)
    y = tensor.matvec(x)
    assert y.dtype == np.float32
    assert relative_error(y, tensor.dequantize() @ x) < 0.02
    assert tensor.matvec(x, threads=3).tobytes() == y.tobytes()


def test_a_packed_tensor_equals_its_source():
    source = quantize(gaussian(9, 257) * 1e-9)
    packed = QuantizedTensor.from_packed(
        source.format, source.packed, 257, source.scales, source.exponent
    )
    assert np.array_equal(packed.codes, source.codes)
    assert np.array_equal(packed.rows(2, 5).dequantize(), source.dequantize()[2:5])
    assert packed.rows(7, 100).shape == (2, 257)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda t: t.matvec([1, 2, 3]), "vector of 2"),
        (lambda t: t.matvec([1, np.nan]), "x holds a value that is not finite"),
        (lambda t: t.matvec([1, 2], backend="gpu"), "unknown back end"),
        (lambda t: t.matvec([1, 2], threads=0), "threads is 0"),
        (lambda t: t.rows(1, 2), "select none"),
        (lambda t: t.rows(-1), "select none"),
        (lambda t: QuantizedTensor("piq3", [[4]], [[1]]), "codes -4 to 3"),
        (lambda t: QuantizedTensor("piq3", [[0.5]], [[1]]), "integers"),
        (lambda t: QuantizedTensor("piq3", [[1]], [[1, 1]]), "scales of shape"),
        (lambda t: QuantizedTensor("piq3", [[1] * 257], [[1, 1e-5]]), "binary orders"),
        (lambda t: QuantizedTensor("piq3", [[1]], [[1]], 200), "exponent 200"),
    ],
)
def test_misuse_is_refused(misuse, message):
    with pytest.raises(InputError, match=message):
        misuse(QuantizedTensor("piq3", [[1, 2]], [[1]]))
