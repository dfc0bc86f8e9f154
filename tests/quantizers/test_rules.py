import math

import numpy as np
import pytest

from piq_hw import InputError, quantize
from tests.samples import gaussian


@pytest.mark.parametrize(
    ("k", "mse"), [(2, 0.2056), (3, 0.0914), (4, 0.053), (6, 0.0446), (8, 0.08)]
)
def test_the_plain_formula_on_gaussians(k, mse):
    weights = gaussian(512, 1024)
    error = quantize(weights, "piq3", alpha=1.0, k=k).dequantize() - weights
    assert np.mean(error**2) == pytest.approx(mse, rel=0.015)


@pytest.mark.parametrize(
    ("constant", "value"),
    [("pi", 3.14159), ("E", 2.71828), ("phi", 1.61803), ("sqrt2", 1.41421), ("ln2", 0.69315)],
)
def test_constants(constant, value):
    assert quantize([[1.0]], alpha=2, k=5, constant=constant).scales == np.float16(2 * value / 5)


WEIGHTS = gaussian(600, 576) * np.linspace(1, 3, 600, dtype=np.float32)[:, None] + 1


@pytest.mark.parametrize(
    ("name", "options", "scale"),
    [
        ("piq3", {"constant": "pi"}, WEIGHTS.std(axis=1) * math.pi / 4),
        ("piq2", {"alpha": "row"}, WEIGHTS.std(axis=1) * math.pi / 3),
        ("piq3", {"alpha": "tensor", "k": 6}, WEIGHTS.std() * math.pi / 6),
        ("piq3", {"alpha": np.arange(1, 601)}, np.arange(1, 601) * math.pi / 4),
        ("ternary", {}, np.abs(WEIGHTS).mean()),
        ("ternary5", {}, np.abs(WEIGHTS).mean()),
        ("pi-ternary", {}, np.abs(WEIGHTS).mean() * math.pi / 4),
        ("pi-ternary", {"k": 2}, np.abs(WEIGHTS).mean() * math.pi / 2),
    ],
)
def test_scales_follow_their_formula(name, options, scale):
    scales = quantize(WEIGHTS, name, **options).scales
    assert np.allclose(scales, np.reshape(scale, (-1, 1)), rtol=2**-10.9, atol=0)


@pytest.mark.parametrize("alpha", ["row", "tensor"])
def test_equal_weights_do_not_vanish(alpha):
    assert quantize([[-2.0, -2.0]], alpha=alpha).codes.tolist() == [[-1, -1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 9}, "k is 9"),
        ({"k": 2.5}, "k is 2.5"),
        ({"alpha": 0}, "positive"),
        ({"alpha": math.nan}, "positive"),
        ({"alpha": [1, 2, 3]}, "one for each row"),
        ({"alpha": "column"}, "unknown alpha"),
        ({"constant": "tau"}, "unknown constant"),
        ({"search": True, "k": 4}, "no use for"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        quantize(gaussian(2, 3), **options)


def test_in_a_codebook_the_formula_gives_the_mean_step():
    tensor = quantize(np.float32([[-99, 99]]), "nf3", alpha=1, k=4)
    assert np.ptp(tensor.dequantize()) / 7 == pytest.approx(np.pi / 4, rel=1e-3)
