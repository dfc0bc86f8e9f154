import numpy as np
import pytest
from scipy.signal import find_peaks

from piq_hw import InputError
from piq_hw.product_optimal import PointDensity, density_peaks, split_levels
from tests.product_optimal.integration import correlated


@pytest.mark.parametrize("rho", [0, 0.57, -0.57, 0.585, -0.585, 0.9, 1])
def test_one_peak_or_two(rho):
    u = np.linspace(-4, 4, 801)
    found = u[find_peaks(PointDensity.gaussian(rho)(u).round(12))[0]]
    assert len(found) == 1 + (abs(rho) > 3**-0.5)
    assert density_peaks(rho) == pytest.approx(found, abs=0.011)


def test_a_given_distribution():
    """Uniform on 0 to 1 under the weight x^3: the density is 2x, and I is 1/2."""
    density = PointDensity.of(lambda x: 1, 0, 1, lambda x: x**3)
    assert density([-1, 0.25, 0.9, 2]) == pytest.approx([0, 0.5, 1.8, 0], abs=1e-3)
    assert density.compander(2).levels == pytest.approx(np.sqrt([0.25, 0.75]), abs=1e-6)
    assert density.error(10) == pytest.approx(1 / 8 / 1200)


def test_samples_give_the_closed_form():
    sampled, exact = PointDensity.from_samples(*correlated(0.9)), PointDensity.gaussian(0.9)
    assert sampled.compander(8).levels == pytest.approx(exact.compander(8).levels, rel=0.06)
    assert sampled.integral == pytest.approx(exact.integral, rel=0.05)


def test_the_harder_factor_gets_more_levels():
    """Sixteen times the error at equal counts is evened out by four times the levels."""
    easy, hard = (PointDensity.of(np.ones_like, 0, 1, lambda x, w=w: w) for w in (1, 16))
    assert split_levels(easy, hard, 8) == (8, 32)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros_like, 0, 1), "zero everywhere"),
        ((np.negative, 0, 1), "0 or more"),
        ((np.ones_like, 0, np.inf), "finite ends"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        PointDensity.of(*arguments)
