from dataclasses import replace

import numpy as np

from piq_hw.formats.caches import CACHE_FORMATS
from piq_hw.reference.coding import code_vectors, next_centre


def test_a_tie_takes_the_smaller_level_and_a_zero_the_positive_one():
    """The root mean square is 2, so the thresholds are 1, 2 and 3."""
    x = np.float32([3, -3, 3, -2, 1, 0, -0.0, 0])
    levels, _ = code_vectors(replace(CACHE_FORMATS["piq3"], unit=0.25), x)
    assert levels.tolist() == [5, -5, 5, -3, 1, 1, 1, 1]


def test_a_centre_adds_its_keys_from_the_first_on():
    """Once the sum is 2^24, each 1 is lost."""
    levels, steps = np.ones((16, 1), np.float32), np.float32([1, 1, 2**24 - 2, *[1] * 13])
    assert next_centre(np.float32([3]), levels, steps).tolist() == [3 + 2**20]
