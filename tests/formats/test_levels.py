from statistics import NormalDist

import numpy as np
import pytest

from piq_hw import InputError, list_formats
from piq_hw.formats.catalogue import get_format
from piq_hw.formats.levels import codes_near, levels_of, snap


@pytest.mark.parametrize("name", ["nf3", "nf4"])
def test_normal_float_levels_are_quantiles_of_the_normal_distribution(name):
    format = get_format(name)
    half, last = -format.code_min, 1 - (1 / 32 + 1 / 30) / 2
    above = [NormalDist().inv_cdf(p) for p in np.linspace(0.5, last, half + 1)]
    below = [-NormalDist().inv_cdf(p) for p in np.linspace(last, 0.5, half)[:-1]]
    assert format.codebook == tuple(round(127 * level / above[-1]) for level in below + above)


@pytest.mark.parametrize("format", list_formats(), ids=lambda format: format.name)
def test_both_roundings_find_the_nearest_level(format):
    grid = np.float32(format.levels)
    places = np.random.default_rng(0).uniform(3 * grid[0], 3 * grid[-1], 5000).astype(np.float32)
    nearest = grid[np.abs(places[:, None] - grid).argmin(axis=1)]
    assert np.array_equal(levels_of(format, codes_near(format, places)), nearest)
    assert np.array_equal(snap(format, places), nearest)


def test_a_tie_in_a_codebook_goes_away_from_zero():
    format = get_format("nf3")
    assert levels_of(format, codes_near(format, np.float32([-14, 10]))).tolist() == [-28, 20]


def test_a_codebook_has_no_mid_rise_grid():
    with pytest.raises(InputError, match="no mid-rise"):
        get_format("nf4-mid")
