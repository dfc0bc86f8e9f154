import numpy as np
import pytest

from piq_hw import list_formats, quantize
from piq_hw.formats.catalogue import get_format
from piq_hw.quantizers.search import search_scales
from tests.samples import gaussian


@pytest.mark.parametrize(("name", "best_fixed_step"), [("piq3", 0.0408), ("piq3-mid", 0.0377)])
def test_the_search_beats_the_best_fixed_step_on_gaussians(name, best_fixed_step):
    weights = gaussian(256, 1024)
    assert np.mean((quantize(weights, name).dequantize() - weights) ** 2) < best_fixed_step


@pytest.mark.parametrize("format", list_formats(), ids=lambda format: format.name)
@pytest.mark.parametrize("freedom", [4, 1000], ids=["heavy tails", "gaussian"])
def test_the_search_is_near_an_exhaustive_one(format, freedom):
    weights = np.random.default_rng(0).standard_t(freedom, (64, 256)).astype(np.float32)
    peaks, reach = np.abs(weights).max(axis=1, keepdims=True), -format.code_min
    grid, least = np.array(format.levels), np.inf
    places = np.linspace(reach * 0.8, reach + 4, 100) * (127 / reach if format.codebook else 1)
    for step in (sign * peaks / place for place in places for sign in (1, -1)):
        levels = grid[((grid[1:] + grid[:-1]) / 2).searchsorted(weights / step)]
        least = np.minimum(least, ((levels * step - weights) ** 2).sum(1))
    error = ((quantize(weights, format, search=True).dequantize() - weights) ** 2).sum()
    assert error < 1.03 * least.sum()


def test_the_sign_puts_an_outlier_on_the_long_side():
    weights = np.float32([[4, -3, 1, 0], [-4, 3, -1, 0]])
    tensor = quantize(weights, "piq3")
    assert tensor.scales.tolist() == [[-1], [1]]
    assert np.array_equal(tensor.dequantize(), weights)


def test_a_blocks_scale_does_not_depend_on_its_neighbours():
    weights, format = gaussian(700, 600), get_format("piq3")
    apart = [search_scales(format, weights[:, at : at + 256]) for at in (0, 256, 512)]
    assert np.array_equal(search_scales(format, weights), np.hstack(apart))
