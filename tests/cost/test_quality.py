import numpy as np
import pytest

from piq_hw.cost.quality import FITTED, OFF_BY, gaussian_error
from piq_hw.cost.quality_fit import fit, held_out_ratios, read_anchors
from piq_hw.formats.catalogue import get_format


@pytest.mark.parametrize(
    ("name", "published"),
    [("piq2-mid", 0.1188), ("piq3-mid", 0.03744), ("lloyd3", 0.03454), ("ternary", 0.1902)],
)
def test_a_formats_error_is_that_of_maxs_tables(name, published):
    assert gaussian_error(get_format(name).levels) == pytest.approx(published, rel=0.005)


def test_uneven_levels_have_the_error_that_samples_show():
    levels, samples = (
        np.array(get_format("nf3").levels),
        np.random.default_rng(0).normal(size=50_000),
    )
    errors = [
        ((samples[:, None] - levels * peak / 127) ** 2).min(axis=1).mean()
        for peak in np.linspace(1.5, 3, 16)
    ]
    assert gaussian_error(tuple(levels)) == pytest.approx(min(errors), rel=0.03)


def test_the_constants_are_the_fit():
    assert vars(FITTED) == pytest.approx(vars(fit(read_anchors())), rel=0.01)


def test_the_stated_error_covers_each_model_that_is_left_out_and_no_more():
    worst = max(max(ratio, 1 / ratio) for own in held_out_ratios().values() for ratio in own)
    assert 0.9 * OFF_BY < worst <= OFF_BY
