import json
import re

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from piq_hw import InputError, choose_design, list_targets, load_target, simulate, synth
from piq_hw.cli import cli
from piq_hw.cost.area import Resources
from piq_hw.cost.part import ACCURACY, part_problem, shortage, target_area
from piq_hw.engines import area
from piq_hw.hardware.boards import choose_accelerator
from piq_hw.toolchain.synthesis import Area


def with_part(name, **part):
    target = load_target(name)
    return replace(target, fpga=replace(target.fpga, **part))


def advised(problem):
    options = re.findall(r"--([\w-]+) (\w+)", problem)
    return {name.replace("-", "_"): int(n) if n.isdigit() else n for name, n in options}


@pytest.mark.parametrize("target", list_targets("fpga"), ids=lambda target: target.name)
@pytest.mark.parametrize("format", ["piq3", "ternary"])
def test_each_boards_default_design_fits(target, format):
    for on_chip in (False, True):
        own = choose_accelerator(format, target=target, on_chip=on_chip)
        assert part_problem(own, target, on_chip) is None


@pytest.mark.parametrize(
    ("target", "format", "sizes", "resource"),
    [
        ("arty-a7", "piq3", {"lanes": 2048}, "block RAMs"),
        ("tang-nano-20k", "ternary", {"lanes": 512}, "block RAMs"),
        ("icebreaker", "piq3", {"lanes": 64}, "logic cells"),
        ("icebreaker", "piq3", {"max_columns": 32768}, "block RAMs"),
        ("arty-a7", "nf4", {"lanes": 128}, "DSPs"),
        (with_part("kv260", luts=3000), "piq3", {}, "LUTs"),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_the_advice_names_the_resource_and_a_choice_that_fits(target, format, sizes, resource):
    result = simulate(shape=(64, 64), target=target, format=format, on_chip=False, **sizes)
    assert not result.fits and result.cycles and resource in result.problem.splitlines()[0]
    advice = advised(result.problem)
    assert simulate(shape=(64, 64), target=target, format=format, on_chip=False, **advice).fits

    # Nothing nearer has room for the prediction's error.
    board, asked = load_target(target), choose_design(format, target=target, **sizes)
    for name, most in (("lanes", asked.lanes), ("max_columns", asked.max_columns)):
        if 2 * advice[name] <= most:
            larger = choose_accelerator(format, target=board, **advice | {name: 2 * advice[name]})
            assert shortage(target_area(larger, board), board, margin=ACCURACY)


def test_the_advice_keeps_room_for_the_models_rows():
    target = with_part("arty-a7", block_rams=9)
    short, long = (
        simulate(shape=(8, columns), target=target, max_columns=32768).problem
        for columns in (64, 32768)
    )
    assert advised(short)["max_columns"] < 32768
    assert "No choice" in long


def test_tables_on_a_part_without_lut_ram_are_pointed_to_adders():
    target = with_part("icebreaker", block_rams=22)
    own = choose_accelerator("piq3", target=target, datapath="tables")
    assert advised(part_problem(own, target))["datapath"] == "adders"


def test_flip_flops_can_run_out():
    assert "flip-flops" in shortage(Resources(flip_flops=16_000), load_target("tang-nano-20k"))
    assert shortage(Resources(flip_flops=41_600), load_target("arty-a7")) is None


def test_a_part_with_none_of_a_resource_names_it():
    assert "2 DSPs" in simulate(shape=(8, 8), target=with_part("icebreaker", dsps=0)).problem


def test_a_part_of_unknown_size_holds_anything():
    target = with_part("arty-a7", luts=None, dsps=None, block_rams=None)
    assert simulate(shape=(64, 64), target=target, lanes=2048).fits


def test_every_command_gives_the_same_advice(tmp_path):
    options = ["--target", "icebreaker", "--lanes", "64"]
    asked = ["simulate", "--shape", "64x64", "--off-chip", *options]
    figures = json.loads(CliRunner().invoke(cli, [*asked, "--json"]).stdout)
    assert figures["fits"] is False and figures["luts"] > 5280
    assert figures["flip_flops"] and figures["dsps"] and figures["block_rams"]
    table = CliRunner().invoke(cli, asked)
    assert table.exit_code == 0 and f"{figures['luts']:,} LUTs" in table.stdout
    assert advised(table.stdout) == advised(figures["problem"])
    for command in (["verilog", "-o", tmp_path / "out"], ["synth"]):
        refused = CliRunner().invoke(cli, [*command, *options])
        assert refused.exit_code == 1 and figures["problem"] in refused.stderr
    assert not list(tmp_path.iterdir())


def test_near_the_limit_synthesis_decides(monkeypatch):
    design = choose_design("piq3", target="arty-a7")
    luts = target_area(choose_accelerator("piq3", target="arty-a7"), load_target("arty-a7")).luts
    monkeypatch.setattr(area, "accelerator_verilog", lambda *_: "")
    for counted, fits in ((luts - 100, True), (luts, False)):
        monkeypatch.setattr(area, "synthesize", lambda *_, n=counted, **__: Area(n, 0, 0, 0, {}))
        result = synth(design, target=with_part("arty-a7", luts=luts - 50))
        assert result.fits is fits and (fits or f"needs {luts:,} LUTs" in result.problem)
    with pytest.raises(InputError, match="needs about"):
        synth(design, target=with_part("arty-a7", luts=luts // 2))
