import numpy as np
import pytest

from piq_hw.reference.functions import ACTIVATIONS, cosine_and_sine, exp, gelu, lane_sum, silu
from tests.inference import by_the_manual
from tests.samples import gaussian

POINTS = np.linspace(-64, 64, 10**6, dtype=np.float32)


def test_exp_is_accurate():
    assert np.abs(exp(POINTS) / np.exp(POINTS.astype(float)) - 1).max() < 2.5e-7


def test_exp_at_its_edges():
    x = np.float32([0, -0.0, 1e-45, -64.00001, -np.inf, 64.00001, np.inf, np.nan])
    np.testing.assert_array_equal(exp(x), [1, 1, 1, 0, 0, np.inf, np.inf, np.nan])


def test_silu_and_gelu_are_accurate():
    x = POINTS.astype(float)
    tanh_form = x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2
    np.testing.assert_allclose(silu(POINTS), x / (1 + np.exp(-x)), rtol=5e-7)
    np.testing.assert_allclose(gelu(POINTS), tanh_form, rtol=5e-7, atol=2e-7)


@pytest.mark.parametrize(
    ("name", "family"), [("silu", "llama"), ("gelu", "gpt2"), ("relu2", "bitnet")]
)
def test_activations_have_the_manual_s_bits(name, family):
    x = np.concatenate([gaussian(500), gaussian(500) * 50, np.float32([0, -0.0, 1e-44, -1e12])])
    expected = np.float32([by_the_manual.activate(family, value) for value in x])
    assert ACTIVATIONS[name](x).tobytes() == expected.tobytes()


def test_cosine_and_sine_are_accurate():
    edges = (np.arange(8)[:, None] * 2**29 + [-1, 0, 1]).ravel() % 2**32
    phases = np.append(edges, np.random.default_rng(0).integers(0, 2**32, 10**6))
    found, angles = np.array(cosine_and_sine(phases.astype(np.uint32))), phases * 2 * np.pi / 2**32
    assert np.abs(found - [np.cos(angles), np.sin(angles)]).max() < 1.5e-7
    expected = np.float32([by_the_manual.cos_sin(phase) for phase in phases[:500].tolist()])
    assert found.T[:500].tobytes() == expected.tobytes()


@pytest.mark.parametrize("length", [1, 7, 8, 9, 172])
def test_the_order_of_a_sum(length):
    x = gaussian(20, length)
    assert lane_sum(x).ravel().tolist() == [by_the_manual.lane_sum(row) for row in x]
