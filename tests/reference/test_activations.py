import numpy as np

from piq_hw.reference.activations import round_activations


def test_ties_go_away_from_zero():
    below_half = np.nextafter(np.float32(0.5), np.float32(0))
    codes, scale = round_activations(np.float32([-127, 0.5, -0.5, 2.5, -2.5, below_half]))
    assert (codes.tolist(), scale) == ([-127, 1, -1, 3, -3, 0], 1)


def test_zero_and_subnormal_vectors_stay_in_range():
    least = 2.0**-149
    assert round_activations(np.float32([0, 0]))[0].tolist() == [0, 0]
    assert round_activations(np.float32([least, 0]))[0].tolist() == [0, 0]
    assert round_activations(np.float32([180 * least, -180 * least]))[0].tolist() == [127, -127]


def test_each_vector_has_its_own_step_and_one_that_is_not_finite_has_nan():
    codes, steps = round_activations(np.float32([[254, 2], [0, 0], [np.inf, 1], [1, np.nan]]))
    assert codes.tolist() == [[127, 1], [0, 0], [0, 0], [0, 0]]
    np.testing.assert_array_equal(steps, [2, 0, np.nan, np.nan])
