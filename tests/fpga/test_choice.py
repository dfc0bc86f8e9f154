import pytest

import piq_hw
from piq_hw.formats.catalogue import get_format
from piq_hw.fpga.choice import place_weights
from piq_hw.hardware.image import Matrix
from piq_hw.targets.loading import load_fpga_target


@pytest.mark.parametrize(
    ("target", "on_chip", "body", "head_rows", "remedy"),
    [
        ("tang-nano-20k", True, (512, 512), 16, "in the SDRAM, with --off-chip."),
        ("ulx3s", None, (190_000, 512), 16, "in piq2."),
        ("ulx3s", None, (1024, 512), 100_000, "in piq4, with the head in it too."),
        ("tang-nano-20k", None, (100_000, 512), 16, "on ulx3s."),
        # These rows are too long for a small board's vectors, which is no reason to give.
        ("arty-a7", None, (100_000, 16_384), 16, "on kv260."),
        ("kv260", None, (1 << 20, 32_768), 16, "Use a smaller model."),
    ],
)
def test_weights_that_do_not_fit_get_the_nearest_choice(target, on_chip, body, head_rows, remedy):
    matrices = [
        Matrix("head", "head", head_rows, 512, get_format("piq6")),
        Matrix("body", "matrix", *body, get_format("piq3")),
    ]
    placement = place_weights(load_fpga_target(target), matrices, on_chip=on_chip)
    assert not placement.fits and placement.shortfall().endswith(remedy)


def test_simulate_names_the_memory_that_runs_out_and_a_format_that_fits():
    result = piq_hw.simulate(shape=(190_000, 512), target="ulx3s")
    assert not result.fits
    assert result.problem.endswith("SDRAM holds 33,554,432. They would fit in piq2.")
