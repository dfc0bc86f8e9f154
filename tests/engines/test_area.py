import json

import pytest
from click.testing import CliRunner

from piq_hw import ToolError, choose_design, list_targets, synth
from piq_hw.cli import cli
from piq_hw.toolchain.synthesis import count_area


def test_luts_that_serve_as_ram_or_shift_registers_are_counted():
    cells = {"LUT3": 1, "INV": 1, "SRL16E": 1, "RAM32M": 1, "RAM64X1D": 1, "CARRY4": 9}
    area = count_area("xc7", cells | {"RAMB18E1": 1, "RAMB36E1": 2, "FDRE": 3, "DSP48E1": 4})
    assert (area.luts, area.block_rams, area.flip_flops, area.dsps) == (9, 2.5, 3, 4)


def test_an_unknown_cell_is_never_left_out():
    with pytest.raises(ToolError, match="RAM512X1S"):
        count_area("xc7", {"RAM512X1S": 1})


@pytest.mark.slow
def test_the_smallest_board_holds_its_whole_design():
    result = json.loads(
        CliRunner().invoke(cli, ["synth", "--target", "icebreaker", "--json"]).stdout
    )
    assert result["fits"] and 500 < result["luts"] < result["available"]["luts"]
    assert result["flip_flops"] > 500 and result["block_rams"] > 0 and result["dsps"] == 2


def test_a_family_or_a_target_is_needed():
    assert CliRunner().invoke(cli, ["synth"]).exit_code == 2


@pytest.mark.slow
@pytest.mark.parametrize(("format", "most"), [("piq3", 16), ("ternary", 9.3)])
def test_area_at_256_lanes(format, most):
    area = synth(choose_design(format, lanes=256), family="xc7", dsp=False)
    assert area.macs_per_cycle == 256 and area.luts <= most * 256 and area.dsps == 0
    assert sum(count for cell, count in area.cells.items() if cell.startswith("RAMB")) <= 8


@pytest.mark.slow
@pytest.mark.parametrize("target", list_targets("fpga"), ids=lambda target: target.name)
def test_each_board_holds_its_engine(target):
    assert synth(choose_design("piq3", target=target), target=target).fits


@pytest.mark.slow
@pytest.mark.parametrize("format", ["piq3", "ternary"])
def test_clock_at_128_lanes(format):
    assert synth(choose_design(format, lanes=128), family="ecp5", route=True).fmax_mhz >= 150
