import math

import numpy as np
import pytest
import torch
from torch.nn.utils import parametrize

import piq_hw
from piq_hw import FakeQuantize, InputError
from piq_hw.formats.catalogue import list_formats
from tests.samples import gaussian


@pytest.mark.parametrize("size", [1e-9, 1, 1e6])
@pytest.mark.parametrize("format", list_formats(), ids=lambda format: format.name)
def test_the_forward_pass_gives_the_references_weights(format, size):
    weights = gaussian(9, 300) * np.float32(size)
    weights[3] = 0
    weight = torch.from_numpy(weights)
    for options in ({}, {"k": 3}, {"k": 4, "alpha": 0.75 * size}):
        module = FakeQuantize(weight, format, **options)
        found = module(weight).detach().numpy()
        assert np.array_equal(found, module.quantized(weight).dequantize())
        assert np.array_equal(found, piq_hw.quantize(weights, format, **options).dequantize())


def test_ties_go_away_from_zero():
    module = FakeQuantize(torch.ones(1, 6), "piq3", k=4, alpha=4 / math.pi)
    found = module(torch.tensor([[0.5, -0.5, 2.5, -2.5, 0.49999997, 9]]))
    assert found.tolist() == [[1, -1, 3, -3, 0, 3]]


@pytest.mark.parametrize(("format", "bits", "k"), [("piq3", 3, 4), ("piq2", 2, 3), ("piq4", 4, 8)])
def test_the_gradients_are_the_estimators_formulas(format, bits, k):
    weights, upstream, alpha = 2 * gaussian(5, 300), gaussian(5, 300, seed=1), 0.9
    weight = torch.tensor(weights, requires_grad=True)
    module = FakeQuantize(weight, format, k=k, alpha=alpha)
    module(weight).backward(torch.from_numpy(upstream))

    step, half = float(np.float16(alpha * math.pi / k)), 1 << bits - 1
    codes = np.clip(np.round(weights / step), -half, half - 1)
    inside = (weights >= -half * step) & (weights <= (half - 1) * step)
    assert 0 < inside.mean() < 1
    assert np.array_equal(weight.grad, np.where(inside, upstream, 0))
    expected = (upstream * codes * math.pi / k).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(module.alpha.grad, expected, rtol=1e-4, atol=1e-4)


def test_the_outermost_levels_are_within_the_range():
    weight = torch.tensor([[-4.001, -4, 3, 3.001]], requires_grad=True)
    FakeQuantize(weight, "piq3", k=4, alpha=4 / math.pi)(weight).sum().backward()
    assert weight.grad.tolist() == [[0, 1, 1, 0]]


def test_pi_bitnet_has_trits_at_the_mean_magnitude_times_pi_over_k():
    weights = gaussian(4, 64)
    found = FakeQuantize(torch.from_numpy(weights), "pi-ternary")(torch.from_numpy(weights))
    step = np.float16(np.abs(weights).mean() * math.pi / 4)
    assert set(found.flatten().tolist()) == {-step, 0, step}


def test_it_trains_in_a_users_own_loop():
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(32, 8), torch.randn(256, 32)
    wanted = x @ torch.randn(32, 8) / 5
    parametrize.register_parametrization(layer, "weight", FakeQuantize(layer.weight, "piq3", k=4))
    optimizer, losses = torch.optim.Adam(layer.parameters(), 1e-2), []
    for _ in range(150):
        optimizer.zero_grad()
        (loss := (layer(x) - wanted).square().mean()).backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 4
    assert all(len(set(row.tolist())) <= 8 for row in layer.weight)


@pytest.mark.parametrize(
    ("weight", "options", "cause"),
    [
        (torch.ones(3), {}, "rows, columns"),
        (torch.ones(3, 3), {"k": 1}, "2 to 8"),
        (torch.full((3, 3), math.nan), {}, "not finite"),
    ],
)
def test_bad_input_names_its_cause(weight, options, cause):
    with pytest.raises(InputError, match=cause):
        FakeQuantize(weight, **options)
