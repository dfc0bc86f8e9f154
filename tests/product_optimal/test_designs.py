import numpy as np
import pytest
from scipy.stats import truncnorm

import piq_hw
from piq_hw import InputError
from piq_hw.formats.catalogue import PRODUCT_RHO, get_format
from piq_hw.product_optimal import (
    ScalarQuantizer,
    baselines,
    compander,
    fit_quantizers,
    lloyd_max,
    predicted_error,
    product_error,
    product_quantizer,
    product_quantizers,
)
from tests.product_optimal.integration import correlated, integrated

# Found by sampling: companded, Lloyd-Max, and the theory.
MEASURED = {
    (8, 0): (0.0850, 0.0678, 0.0850),
    (8, 0.6): (0.1216, 0.1288, 0.1225),
    (8, 0.9): (0.1462, 0.2197, 0.1405),
    (16, 0): (0.0211, 0.0189, 0.0213),
    (16, 0.6): (0.0305, 0.0344, 0.0306),
    (16, 0.9): (0.0354, 0.0579, 0.0351),
    (256, 0): (0.830e-4, 0.828e-4, 0.830e-4),
    (256, 0.6): (1.197e-4, 1.397e-4, 1.197e-4),
    (256, 0.9): (1.368e-4, 2.164e-4, 1.372e-4),
}


@pytest.mark.parametrize(("levels", "rho"), MEASURED)
def test_known_errors(levels, rho):
    found = [integrated(q, rho) for q in (compander(levels, rho), lloyd_max(levels))]
    assert [*found, predicted_error(levels, rho)] == pytest.approx(MEASURED[levels, rho], rel=0.03)


def check_never_worse(levels, rho):
    error = integrated(piq_hw.product_quantizer(levels=levels, rho=rho), rho)
    assert error <= integrated(compander(levels, rho), rho)
    assert error <= integrated(lloyd_max(levels), rho)


@pytest.mark.parametrize("levels", [2, 3, 4, 7, 16, 65, 256])
def test_refining_is_never_worse(levels):
    for rho in (-0.95, -0.5, 0, 0.05, 0.6, 0.95):
        check_never_worse(levels, rho)


@pytest.mark.slow
@pytest.mark.parametrize("levels", [*range(4, 34), 48, 63, 64, 100, 127, 128, 200, 255, 256])
def test_refining_is_never_worse_on_a_fine_grid(levels):
    for twentieths in range(-19, 20):
        check_never_worse(levels, twentieths / 20)


@pytest.mark.parametrize(("levels", "most"), [(4, 0.7), (8, 0.86), (16, 0.93)])
def test_refining_wins_clearly_with_few_levels(levels, most):
    others = min(integrated(q, 0.9) for q in (compander(levels, 0.9), lloyd_max(levels)))
    assert integrated(product_quantizer(levels, 0.9), 0.9) < most * others


@pytest.mark.parametrize(("levels", "terms"), [(5, 1), (8, 1), (8, 64)])
def test_no_small_move_helps(levels, terms):
    best, random = product_quantizer(levels, 0.8, terms=terms), np.random.default_rng(0)
    least = integrated(best, 0.8, terms=terms)
    for _ in range(20):
        moves = [random.normal(0, 1e-3, count) for count in (levels, levels - 1)]
        moved = ScalarQuantizer(
            best.levels + moves[0] - moves[0][::-1], best.thresholds + moves[1] - moves[1][::-1]
        )
        assert integrated(moved, 0.8, terms=terms) > least


def test_lloyd_max_has_the_published_levels():
    assert lloyd_max(8).levels[4:] == pytest.approx([0.2451, 0.7560, 1.344, 2.152], abs=1e-3)


@pytest.mark.parametrize("levels", [5, 64, 256])
def test_lloyd_max_meets_both_of_its_conditions(levels):
    """It is the baseline of the others, and comes from the same Newton's method."""
    q = lloyd_max(levels)
    centroids = truncnorm.mean([-np.inf, *q.thresholds], [*q.thresholds, np.inf])
    assert q.levels == pytest.approx(centroids, abs=1e-6)
    assert q.thresholds == pytest.approx((q.levels[1:] + q.levels[:-1]) / 2, abs=1e-6)


def test_a_number_on_a_threshold_goes_up():
    assert ScalarQuantizer([-1, 1, 3]).codes([-1e-9, 0, 2]).tolist() == [0, 1, 2]


def test_a_caller_cannot_spoil_a_shared_design():
    for values in (lloyd_max(4).levels, lloyd_max(4).thresholds):
        with pytest.raises(ValueError, match="read-only"):
            values *= 1


@pytest.mark.parametrize(("rho", "terms"), [(0, 1), (0.5, 1), (-0.9, 1), (-0.7, 100)])
def test_the_error_of_any_two_quantizers(rho, terms):
    first, second = baselines.normal_float().scaled(2.5), ScalarQuantizer([-1, 0.2, 1, 2])
    expected = integrated(first, rho, second, terms)
    assert product_error(first, rho, second, terms=terms) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("rho", [1, -1, 0.99999])
def test_equal_factors(rho):
    x, y = correlated(rho, 1_000_000)
    q = product_quantizer(8, rho)
    assert product_error(q, rho) == pytest.approx(np.mean((x * y - q(x) * q(y)) ** 2), rel=0.03)
    assert product_error(q, rho) < product_error(compander(8, rho), rho)


def test_unequal_counts():
    first, second = product_quantizers(8, 32, -0.6)
    assert (len(first.levels), len(second.levels)) == (8, 32)
    error = integrated(first, -0.6, second)
    assert error < integrated(product_quantizer(8, 0.6), -0.6, product_quantizer(32, 0.6))
    assert 0.75 < error / predicted_error(8, -0.6, 32) < 1


def test_a_pair_for_a_sum_has_less_bias_and_stays_near_its_inputs():
    for_one, for_many = (product_quantizers(8, 32, 0.8, terms=terms) for terms in (1, 64))
    errors = [integrated(first, 0.8, second, terms=64) for first, second in (for_one, for_many)]
    assert errors[1] < 0.85 * errors[0]
    x = correlated(0)[0]
    assert [q(x).std() for q in for_many] == pytest.approx([1, 1], abs=0.1)


def test_fitting_to_independent_factors_finds_their_own_best_levels():
    """Lloyd-Max's for a Laplacian of variance 1 are published."""
    x, y = np.random.default_rng(0).laplace(scale=0.5**0.5, size=(2, 50_000))
    best = ScalarQuantizer([-1.834, -0.420, 0.420, 1.834]), ScalarQuantizer([-0.707, 0.707])
    fitted = fit_quantizers(x, y, 4, 2)
    assert [len(q.levels) for q in fitted] == [4, 2]
    found, least = (np.mean((x * y - p(x) * q(y)) ** 2) for p, q in (fitted, best))
    assert found < 1.002 * least


def test_fitting_to_samples_in_their_own_units():
    x, y = correlated(0.9, 100_000)
    first, second = fit_quantizers(100 * x, y / 100, 8)
    error = integrated(first.scaled(1 / 100), 0.9, second.scaled(100))
    assert error < 1.03 * integrated(product_quantizer(8, 0.9), 0.9)


@pytest.mark.parametrize("bits", [3, 4])
def test_the_catalogue_holds_these_levels(bits):
    assert get_format(f"lloyd{bits}").codebook == lloyd_max(2**bits).codebook()
    assert (
        get_format(f"product{bits}").codebook == product_quantizer(2**bits, PRODUCT_RHO).codebook()
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: product_quantizer(16, 1.01), "rho is 1.01. Give a correlation from -1 to 1"),
        (lambda: product_quantizer(16, np.nan), "rho is nan"),
        (lambda: compander(16, -1.01), "rho is -1.01"),
        (lambda: product_quantizer(1, 0), "levels is 1. Give a whole number from 2"),
        (lambda: product_quantizer(4.5, 0), "levels is 4.5"),
        (lambda: product_quantizer(10**9, 0), "to 4,096"),
        (lambda: product_quantizer(4, 0, terms=0), "terms is 0"),
        (lambda: product_quantizer(4, 0)([np.nan]), "inf or NaN"),
        (lambda: fit_quantizers([1, 1, 1], [1, 2, 3], 4), "x are constant"),
        (lambda: fit_quantizers([1, 2, 3], [0, 0, 0], 4), "y are constant"),
        (lambda: fit_quantizers([], [], 4), "constant or missing"),
        (lambda: fit_quantizers([1, 2, 3], [1, 2], 4), "in pairs"),
        (lambda: ScalarQuantizer([2, 1]), "must rise"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
