from itertools import product

import pytest

from piq_hw import InputError
from piq_hw.formats.catalogue import get_format, list_formats
from piq_hw.hardware.design import design_engine
from piq_hw.hardware.digits import BITS, TRITS
from piq_hw.hardware.job import Job
from piq_hw.hardware.ports import stream_bits


@pytest.mark.parametrize("format", list_formats(), ids=lambda format: format.name)
def test_an_engine_has_the_lanes_asked_for_and_few_more(format):
    for lanes in (*range(1, 70), 128, 171, 255, 256, 300, 2048):
        design = design_engine(format, lanes)
        assert lanes <= round(design.lanes) <= 1.13 * lanes + 16
    assert all(design_engine(format, n).lanes == n for n in (16, 32, 64, 128, 256, 512))


@pytest.mark.parametrize(
    ("digits", "group", "alphabet"),
    [(BITS, 5, (-1, 1)), (BITS, 4, (-1, 1)), (TRITS, 3, (-1, 0, 1))],
)
def test_a_walk_stores_one_of_each_opposite_pair(digits, group, alphabet):
    running, stored = [0] * group, {}
    for step in digits.walk(group):
        running[step.column] += step.factor
        if step.address is not None:
            assert step.address not in stored
            stored[step.address] = tuple(running)
    opposites = {tuple(-digit for digit in entry) for entry in stored.values()}
    assert {*stored.values(), *opposites} == set(product(alphabet, repeat=group))
    assert len(stored) == (len(alphabet) ** group + 1) // 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lanes": 0}, "1 to 2048 lanes"),
        ({"lanes": 10**9}, "1 to 2048 lanes"),
        ({"tile": 48}, "16, 32 or 64"),
        ({"tile": 0}, "16, 32 or 64"),
        ({"tile": 32, "datapath": "adders"}, "Leave out --tile"),
        ({"datapath": "dsp"}, "multipliers"),
        ({"lanes": 256, "scalers": 3}, "Choose from 1, 2, 4"),
        ({"max_columns": 3000}, "power of two"),
        ({"max_columns": 65536}, "power of two"),
    ],
)
def test_an_impossible_engine_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        design_engine("piq3", **options)


def test_no_port_is_wider_than_verilog_promises():
    design = design_engine("piq8", 2 * 1021, tile=16)
    assert design.accumulators == 1021 and max(stream_bits(design).values()) <= 1 << 16


def test_a_row_longer_than_the_buffer_is_refused():
    with pytest.raises(InputError, match="--max-columns"):
        Job(design_engine("piq3", max_columns=512), get_format("piq3"), 1, 513)


def test_the_job_word_has_the_documented_fields():
    job = Job(design_engine("piq3", 171), get_format("piq6"), 1536, 576)
    assert job.word == 0x1_6_008_0002F


def test_a_narrower_tile_is_chosen_where_it_saves_scalers():
    design = design_engine("ternary", 320)
    assert (design.tile, design.slices, design.scalers) == (32, 10, 2)
    assert design == design_engine("ternary", 320, scalers=2)
    wide = design_engine("ternary", 320, tile=64)
    assert (wide.scalers, wide.word_bytes) == (5, design.word_bytes)
    assert design_engine("ternary", 512).tile == 64
