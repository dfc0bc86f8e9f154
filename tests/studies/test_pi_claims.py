"""The studies on Gaussians, against integrals and published values."""

import math

import numpy as np
import pytest
from scipy.stats import norm

from piq_hw.studies._running import run_study


def integrated_error(step, low=-4, high=3):
    x = np.linspace(-8, 8, 100_001)
    return np.trapezoid((x - np.rint(x / step).clip(low, high) * step) ** 2 * norm.pdf(x), x)


BEST_ERROR = min(integrated_error(step) for step in np.linspace(0.58, 0.62, 5))
LLOYD_MAX_ERROR = 0.03455  # Max, 1960


def by_grid(study):
    return {row["grid"]: row for row in study.rows}


def test_the_squared_errors_are_the_integrals():
    for row in run_study("pi-mse").rows:
        expected = integrated_error(math.pi / row["k"])
        found = [row[name] for name in ("measured", "measured / uniform", "measured / Lloyd-Max")]
        ratios = [expected / BEST_ERROR, expected / LLOYD_MAX_ERROR]
        assert found == pytest.approx([expected, *ratios], rel=0.015)
        assert row["claimed"] == pytest.approx(row["step^2/12"], abs=5e-4)


def test_spectral_distortion_is_the_squared_error(monkeypatch, tmp_path):
    monkeypatch.setattr("piq_hw.studies.pi_spectrum._SIDE", 512)
    rows = by_grid(run_study("pi-spectrum", tmp_path, seed=3))
    peak = np.abs(np.random.default_rng(3).standard_normal((512, 512), np.float32)).max()
    for name, error in (
        ("uniform, by the peak", integrated_error(peak / 4, -3, 4)),
        ("pi / 4", integrated_error(math.pi / 4)),
        ("(22/7) / 4", integrated_error(11 / 14)),
        ("Lloyd-Max", LLOYD_MAX_ERROR),
        ("alpha learned", BEST_ERROR),
    ):
        assert rows[name]["measured dB"] == pytest.approx(10 * math.log10(error), abs=0.1)
        assert rows[name]["measured dB"] == pytest.approx(
            rows[name]["weights' error, dB"], abs=1e-3
        )
    assert rows["Lloyd-Max"]["measured phase"] < rows["pi / 4"]["measured phase"]


def test_attention_s_error_follows_the_weights_error():
    rows = by_grid(run_study("pi-attention"))
    for name, error in (
        ("pi / 4", integrated_error(math.pi / 4)),
        ("uniform, best step", BEST_ERROR),
    ):
        # A share moves by itself times its logit's error, to which both factors add.
        expected = math.sqrt(2 * error) * math.sqrt(2 / math.pi)
        assert rows[name]["measured"] == pytest.approx(expected, rel=0.05)
    assert rows["pi / 4"]["claimed ratio"] == pytest.approx(0.71, abs=0.01)
