import numpy as np
import pytest

from piq_hw import QuantizedTensor, quantize
from piq_hw.formats.catalogue import get_format
from piq_hw.quantizers.feedback import descend, feed_errors_back, refit_scales, round_with_feedback
from piq_hw.quantizers.metric import ErrorMetric
from tests.samples import gaussian

pytestmark = pytest.mark.filterwarnings("error")
COLUMNS = 300
PIQ3 = get_format("piq3")


@pytest.fixture(scope="module")
def moments():
    mixing = gaussian(COLUMNS, COLUMNS, seed=1) / np.arange(1, COLUMNS + 1, dtype=np.float32) ** 0.6
    return mixing @ mixing.T


@pytest.fixture(scope="module")
def metric(moments):
    return ErrorMetric(moments, 0.01)


def costs(metric, errors):
    return ((metric.hessian.astype(np.float64) @ errors) * errors).sum(axis=0)


def test_each_pivot_is_the_least_that_is_left(metric):
    rest = metric.hessian.astype(np.float64)
    for cost in metric.costs:
        assert cost == pytest.approx(rest[0, 0], rel=1e-3)
        assert cost < 1.001 * rest.diagonal().min()
        rest = rest[1:, 1:] - np.outer(rest[0, 1:], rest[0, 1:]) / rest[0, 0]


def test_regression_is_ridge_regression(moments, metric):
    overlaps, ridge = gaussian(3, COLUMNS), 0.01 * moments.diagonal().mean() * np.eye(COLUMNS)
    assert np.allclose(metric.regress(overlaps) @ (moments + ridge), overlaps, atol=2e-3)


def test_feedback_rounds_each_column_to_its_best_value_given_those_before(metric):
    targets, hessian = gaussian(COLUMNS, 4), metric.hessian.astype(np.float64)
    levels = feed_errors_back(PIQ3, targets, np.full_like(targets, 0.6), metric)
    errors = targets - 0.6 * levels
    for j in (0, 1, 43, 44, 107, 108, 250, COLUMNS - 2):
        free, fixed = slice(j + 1), slice(j + 1, None)
        best = (
            targets[j]
            + np.linalg.solve(hessian[free, free], hessian[free, fixed] @ errors[fixed])[j]
        )
        assert np.array_equal(levels[j], np.rint(best / 0.6).clip(-4, 3))


def test_descent_lowers_each_row_until_no_single_step_helps(metric):
    targets = gaussian(COLUMNS, 8)
    steps = np.full_like(targets, 0.6)
    levels = np.rint(targets / steps).clip(-4, 3)
    history = [costs(metric, targets - levels * steps)]
    for _ in range(30):
        descend(PIQ3, targets, steps, levels, metric)
        history.append(costs(metric, targets - levels * steps))
    assert (np.diff(history, axis=0) <= 1e-5).all()
    moves = metric.hessian @ (targets - levels * steps) / metric.hessian.diagonal()[:, None] / steps
    assert np.array_equal(np.rint(levels + moves).clip(-4, 3), levels)


def test_refitted_scales_are_those_that_made_the_weights(metric):
    levels, scales = np.rint(gaussian(COLUMNS, 5)), gaussian(2, 5, seed=3)
    levels[metric.blocks == 1, 0] = 0
    found = refit_scales(levels * scales[metric.blocks], np.ones_like(scales), levels, metric)
    scales[1, 0] = 1
    assert np.allclose(found, scales, atol=1e-4)


@pytest.mark.parametrize("name", ["piq2-mid", "piq3", "piq8", "nf4", "ternary"])
@pytest.mark.parametrize("size", [1e-25, 1, 1e25])
def test_outputs_err_far_less_than_under_rounding(moments, metric, name, size):
    weights, format = gaussian(16, COLUMNS), get_format(name)
    weights[3] = 0
    codes, scales = round_with_feedback(format, weights * np.float32(size), metric, sweeps=2)
    found = QuantizedTensor(format, codes, scales / size).dequantize()
    errors = [w - weights for w in (found, quantize(weights, format, search=True).dequantize())]
    ours, rounded = (np.vecdot(error @ moments, error).sum() for error in errors)
    assert ours < 0.3 * rounded
    assert not found[3].any()
