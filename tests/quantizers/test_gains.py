import numpy as np

from piq_hw.quantizers.gains import EVEN, channel_gains
from piq_hw.reference.transform import InputTransform


def test_the_share_says_which_side_comes_out_even():
    columns, inputs = np.array([1.0, 4, 9]), np.array([25.0, 1, 2])
    assert np.ptp(columns / channel_gains(columns, inputs, 0) ** 2) < 1e-9
    assert np.ptp(inputs * channel_gains(columns, inputs, 1) ** 2) < 1e-9


def test_dead_and_huge_channels_keep_their_gains_in_float16():
    powers = np.array([0, 1e-60, 1, 1, 1, 1e60])
    for share in (0, EVEN):
        for inputs in (powers, powers[::-1], 0 * powers):
            gain = InputTransform(channel_gains(powers, inputs, share)).gain
            assert gain.min() >= np.finfo(np.float16).smallest_normal
