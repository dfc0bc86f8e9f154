import pytest

from piq_hw import load_target, synth
from piq_hw.cost.area import circuits_of, predict_area
from piq_hw.cost.circuits import Circuits
from piq_hw.cost.part import ACCURACY, target_area
from piq_hw.engines.area_prices import SAMPLES, fit
from piq_hw.hardware.boards import choose_accelerator
from piq_hw.hardware.design import design_engine
from piq_hw.toolchain.synthesis import Area


def assert_close(predicted, counted):
    for resource, amount in vars(predicted).items():
        assert amount == pytest.approx(getattr(counted, resource), rel=ACCURACY), resource


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "format", "sizes"),
    [
        ("xc7", "piq3", {"lanes": 256}),
        ("xc7", "ternary", {"lanes": 256}),
        ("xc7", "nf4", {"lanes": 16}),
        ("ecp5", "ternary", {"lanes": 128}),
        ("ecp5", "nf4", {"lanes": 16}),
        ("gowin", "piq2", {"lanes": 64, "max_columns": 32768}),
        ("gowin", "nf4", {"lanes": 16}),
        ("ice40", "piq4", {"lanes": 16, "datapath": "adders", "scalers": 2}),
        ("ice40", "nf4", {"lanes": 4, "max_columns": 2048}),
    ],
)
def test_engines_that_were_not_fitted(family, format, sizes):
    design = design_engine(format, **sizes)
    assert design not in SAMPLES
    assert_close(predict_area(design, family), synth(design, family=family))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "format", "on_chip", "sizes"),
    [
        ("kv260", "piq3", False, {}),
        ("kv260", "ternary", False, {}),
        ("arty-a7", "ternary", False, {}),
        ("ulx3s", "ternary", False, {}),
        ("tang-nano-20k", "ternary", True, {}),
        ("icebreaker", "piq3", False, {"lanes": 11, "max_columns": 4096}),
    ],
)
def test_whole_designs_that_were_not_fitted(target, format, on_chip, sizes):
    own = choose_accelerator(format, target=target, on_chip=on_chip, **sizes)
    assert own not in SAMPLES
    counted = synth(own, target=target, on_chip=on_chip)
    assert_close(target_area(own, load_target(target), on_chip), counted)


def test_the_samples_determine_every_price():
    prices = {"adders": 1, "signed_adders": 2, "booth_rows": 3, "multiplexers": 0.5}
    prices |= {"shifters": 1.2, "control": 1.5, "buses": 900, "rounders": 200}
    tallies = [circuits_of(sample, "ecp5") for sample in SAMPLES]
    luts = [t.ram_luts + sum(getattr(t, kind) * n for kind, n in prices.items()) for t in tallies]
    areas = [Area(n, 2 * t.registers, 0, 0, {}) for n, t in zip(luts, tallies, strict=True)]
    assert fit(tallies, areas) == {"luts": pytest.approx(prices), "flip_flops": {"registers": 2}}


@pytest.mark.parametrize(
    ("family", "bits", "depth", "blocks"),
    [("xc7", 72, 512, 1), ("xc7", 104, 1024, 3), ("gowin", 32, 2048, 4), ("ice40", 32, 64, 2)],
)
def test_block_rams_take_their_best_shape(family, bits, depth, blocks):
    tally = Circuits(family)
    tally.block_ram(bits, depth)
    assert tally.block_rams == blocks
