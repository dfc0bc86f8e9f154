from contextlib import nullcontext

import numpy as np
import pytest

from piq_hw import InputError
from piq_hw.formats.scales import check_scales, fit_span


def test_small_scales_rise_to_the_span_and_zero_stays():
    scales = np.float16([[-1.5, 2**-12, -(2**-13), 2**-24, 0], [2**-2, 2**-24, 0, 0, 0]])
    assert fit_span(scales).tolist() == [
        [-1.5, 2**-12, -(2**-12), 2**-12, 0],
        [2**-2, 2**-24, 0, 0, 0],
    ]


def test_any_fitted_row_has_exponents_at_most_12_apart():
    bits = np.random.default_rng(0).integers(1, 0x7C00, (5000, 3), np.uint16)
    fitted = fit_span(bits.view(np.float16))
    exponents = np.maximum(fitted.view(np.uint16) >> 10, 1)
    assert np.ptp(exponents, axis=1).max() == 12
    check_scales("w", fitted)


@pytest.mark.parametrize(
    ("scale", "message"), [(2**-13, "row 1 cover"), (np.inf, "finite"), (np.nan, "finite")]
)
def test_the_reader_refuses(scale, message):
    with pytest.raises(InputError, match=message):
        check_scales("w", np.float16([[1, 1], [1, scale]]))


def test_the_reader_refuses_just_the_rows_that_fitting_would_change():
    random = np.random.default_rng(1)
    sizes = random.integers(0, 31, (2000, 1, 3)) << 10 | random.choice([0, 1, 1023], (2000, 1, 3))
    for row in (sizes | random.choice([0, 0x8000], sizes.shape)).astype("u2").view(np.float16):
        with nullcontext() if (fit_span(row) == row).all() else pytest.raises(InputError):
            check_scales("w", row)
