import numpy as np
import pytest

from piq_hw import InputError, QuantizedTensor, quantize
from piq_hw.reference.transform import InputTransform, hadamard
from tests.inference import by_the_manual
from tests.samples import gaussian, relative_error


@pytest.mark.parametrize("columns", [1, 2, 64, 127, 172, 576])
def test_hadamard_has_the_manual_s_bits_and_undoes_itself(columns):
    x = gaussian(3, columns)
    expected = np.float32([by_the_manual.hadamard(list(row)) for row in x])
    assert hadamard(x).tobytes() == expected.tobytes()
    assert hadamard(x[1]).tobytes() == expected[1].tobytes()
    assert relative_error(hadamard(expected), x) < 3e-7
    assert np.array_equal(x, gaussian(3, columns))


@pytest.mark.parametrize("mixing", [False, True])
def test_a_transformed_tensor_keeps_its_meaning(mixing):
    weights, x = gaussian(9, 300), gaussian(300, seed=1)
    transform = InputTransform(np.resize([0.5, -1.5, 1], 300), mixing)
    stored = quantize(transform.transform_weights(weights), "piq8")
    tensor = QuantizedTensor("piq8", stored.codes, stored.scales, transform=transform)
    assert relative_error(tensor.dequantize(), weights) < 0.02
    assert relative_error(tensor.matvec(x), weights @ x) < 0.03
    assert np.array_equal(tensor.rows(2, 4).matvec(x), tensor.matvec(x)[2:4])
    rows = np.array([[8, 0], [0, 3]])
    assert np.array_equal(tensor.look_up(rows), tensor.dequantize()[rows])


@pytest.mark.parametrize("gain", [[1, 0], [1, 1e-9], [1, 1e6], [1, np.nan], [[1, 1]], [1, 1, 1]])
def test_bad_gains_are_refused(gain):
    with pytest.raises(InputError, match="gains"):
        QuantizedTensor("piq3", [[1, 1]], [[1]], transform=InputTransform(gain))
