import numpy as np
import pytest

from piq_hw.formats.catalogue import get_format
from piq_hw.formats.weights import Weights
from piq_hw.quantizers.calibrated import CalibratedQuantizer
from piq_hw.quantizers.statistics import Drift, InputStatistics
from piq_hw.reference.transform import InputTransform
from tests.samples import gaussian, relative_error


@pytest.mark.parametrize("biased", [False, True])
def test_a_matrix_undoes_what_became_of_its_inputs(biased):
    exact, matrix = gaussian(4000, 40) + 0.3, gaussian(2100, 40, seed=1)
    inputs = exact @ (np.eye(40, dtype=np.float32) + gaussian(40, 40, seed=2) / 30) + 0.5 * biased
    miss = (exact - inputs) @ matrix.T
    drifts = {"w": Drift(miss.mean(axis=0), miss.T @ inputs / 4000)}
    statistics = InputStatistics(inputs.mean(axis=0), inputs.T @ inputs / 4000, 4000, drifts)
    transform = InputTransform(np.linspace(0.8, 1.3, 40), hadamard=True)
    quantizer = CalibratedQuantizer(statistics, transform, biased)
    weights = Weights("w", matrix.shape, matrix.__getitem__)
    tensor = quantizer.quantize("w", get_format("piq8"), weights)
    shift = quantizer.mean_error("w", weights, tensor) if biased else 0
    assert relative_error(inputs @ matrix.T, exact @ matrix.T) > 0.15
    assert relative_error(inputs @ tensor.dequantize().T + shift, exact @ matrix.T) < 0.06
