import ml_dtypes
import numpy as np
import pytest
from scipy.stats import norm

from piq_hw.formats.catalogue import get_format
from piq_hw.product_optimal import baselines

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((64, 64)) * np.exp(2 * RANDOM.standard_normal((64, 64)))


def through(x, dtype):
    return x.astype(dtype).astype(np.float64)


def test_int8_and_fp8_scale_each_vector():
    peaks = np.abs(X).max(axis=1, keepdims=True)
    expected = through(X / peaks * 448, ml_dtypes.float8_e4m3fn) * peaks / 448
    np.testing.assert_allclose(baselines.fp8(X), expected)
    np.testing.assert_allclose(
        baselines.int8([[127, -3.4], [-2, 0.5]]), [[127, -3], [-2, 64 / 127]]
    )


def test_nvfp4_has_two_levels_of_scales():
    blocks, unit = X.reshape(-1, 16), np.abs(X).max() / (6 * 448)
    peaks = np.abs(blocks).max(axis=1, keepdims=True)
    scales = through(peaks / 6 / unit, ml_dtypes.float8_e4m3fn) * unit
    expected = through((blocks / scales).clip(-6, 6), ml_dtypes.float4_e2m1fn) * scales
    np.testing.assert_allclose(baselines.nvfp4(X), expected.reshape(X.shape))


def test_nf4_has_the_catalogues_levels_and_blocks_of_64():
    assert baselines.normal_float().codebook() == get_format("nf4").codebook
    assert baselines.nf4([100] * 64 + [1, -0.7])[-2:] == pytest.approx([1, -0.6961928], abs=1e-6)


def test_uniform_takes_the_best_step():
    assert np.diff(baselines.uniform(8).levels) == pytest.approx([0.586] * 7, abs=1e-3)


def test_the_laws_compress_to_even_steps():
    steps = (np.arange(8) + 0.5) / 8
    mu, a = (law(16).levels[8:] for law in (baselines.mu_law, baselines.a_law))
    mu = mu / mu[-1] * (256 ** steps[-1] - 1)
    assert np.log1p(mu) / np.log(256) == pytest.approx(steps)
    span = 1 + np.log(87.6)
    a = a / a[-1] * np.exp(steps[-1] * span - 1)
    assert np.where(a < 1, a, 1 + np.log(a)) / span == pytest.approx(steps)


@pytest.mark.parametrize("levels", [4, 16, 256])
@pytest.mark.parametrize("law", [baselines.mu_law, baselines.a_law])
def test_no_other_range_serves_a_law_better(law, levels):
    q, x = law(levels), norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    others = [np.mean((q.scaled(factor)(x) - x) ** 2) for factor in np.geomspace(0.1, 10, 40)]
    assert np.mean((q(x) - x) ** 2) < 1.05 * min(others)


@pytest.mark.parametrize("name", ["int8", "fp8", "nf4", "nvfp4"])
def test_zeros_stay_zeros(name):
    assert getattr(baselines, name)(np.zeros((2, 20))).tolist() == [[0] * 20] * 2
