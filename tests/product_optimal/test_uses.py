import numpy as np
import pytest

from piq_hw import InputError
from piq_hw.product_optimal import (
    ScalarQuantizer,
    baselines,
    logit_errors,
    product_quantizer,
    quantized_least_squares,
    quantized_matmul,
    tune_heads,
)
from tests.product_optimal.integration import correlated
from tests.samples import relative_error

SIGNS = ScalarQuantizer([-1, 1])


def test_the_root_mean_square_is_about_zero():
    assert SIGNS.by_rms([[1, 7], [-2, -2]]).tolist() == [[5, 5], [-2, -2]]


def test_each_factor_has_its_own_quantizer():
    assert quantized_matmul([[3, -2]], [[1], [-7]], SIGNS, SIGNS.by_rms).tolist() == [[10]]


def test_least_squares_sees_only_rounded_columns():
    solved = quantized_least_squares([[1], [7]], [14, 2], 2, [0], lambda levels, rho: SIGNS)
    assert [*solved.solution, solved.residual] == pytest.approx([2, 12 * 2**0.5])


def test_heads_take_the_design_that_is_given():
    heads = [[[1.0, -4.0]]]
    assert tune_heads(heads, heads, 8, [0], lambda levels, rho: SIGNS)(heads).tolist() == [
        [[4, -4]]
    ]


def test_a_product_scales_rows_and_columns():
    random = np.random.default_rng(0)
    a, b = random.standard_normal((3, 500)), random.standard_normal((500, 2))
    rows, columns = np.array([[1e-6], [0], [1e6]]), np.array([1e3, 1])
    quantizers = product_quantizer(256, 0).by_rms, baselines.int8
    plain = quantized_matmul(a, b, *quantizers)
    assert 0 < relative_error(plain, a @ b) < 0.03
    scaled = quantized_matmul(a * rows, b * columns, *quantizers)
    np.testing.assert_allclose(scaled, plain * rows * columns)
    with pytest.raises(InputError, match="500 columns, but b has 3 rows"):
        quantized_matmul(a, a, baselines.int8)


def test_least_squares_keeps_the_best_rho():
    random = np.random.default_rng(0)
    x, w = random.standard_normal((2000, 4)) * [1, 10, 100, 1000], np.array([1, 0.1, 0.01, 0.001])
    each = [quantized_least_squares(x, x @ w, 16, [rho]) for rho in (0.95, 0.3, 0.9)]
    tuned = quantized_least_squares(x, x @ w, 16, (0.95, 0.3, 0.9))
    assert tuned.residual == min(one.residual for one in each) < max(one.residual for one in each)
    assert tuned.solution == pytest.approx(w, rel=0.05)


def test_logit_errors_are_causal_and_by_key_head():
    random = np.random.default_rng(0)
    q, k = random.standard_normal((4, 300, 8)), random.standard_normal((2, 300, 8))
    exact, rounded = (
        np.tril(a @ b.repeat(2, axis=0).mT) for a, b in ((q, k), (q.round(), k * 1.1))
    )
    expected = [relative_error(rounded[i : i + 2], exact[i : i + 2]) for i in (0, 2)]
    assert logit_errors(q, k, q.round(), k * 1.1) == pytest.approx(expected, rel=1e-5)


def test_each_head_gets_its_own_rho():
    """In the second head, every query and every key lies near one direction."""
    q, k = (values.reshape(2, 64, 256) for values in correlated(0, 2 * 64 * 256))
    shared = np.random.default_rng(1).standard_normal(256)
    q[1], k[1] = shared + q[1] / 3, shared + k[1] / 3
    tuned = tune_heads(q, k, 8, (0, 0.9), by_peak=False)
    assert tuned.rhos == (0, 0.9)
    assert (tuned(q.repeat(2, axis=0))[2] == product_quantizer(8, 0.9).by_rms(q[1])).all()
    peaks = [np.abs(x).max(axis=-1) for x in (tune_heads(q, k, 8)(k), k)]
    np.testing.assert_allclose(*peaks)
    with pytest.raises(InputError, match="whole number of query heads"):
        tune_heads(q[:1], k, 8)
