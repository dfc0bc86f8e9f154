import json

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from piq_hw import InputError, load_target, simulate
from piq_hw.cli import cli
from tests.inference.models import CONFIGS, random_checkpoint


@pytest.fixture(scope="module", params=CONFIGS)
def model(request, tmp_path_factory):
    return random_checkpoint(tmp_path_factory.mktemp("model"), CONFIGS[request.param])


def test_a_token_takes_the_cores_cycles_and_the_accelerators(model):
    short, long = (simulate(model, target="ulx3s", standalone=True, context=n) for n in (8, 512))
    for result in (short, long):
        assert result.tokens_per_second == pytest.approx(
            40e6 / (result.cycles + result.core_cycles)
        )
        parts = (*result.layers, *result.host_work)
        assert sum(part.seconds for part in parts) == pytest.approx(1 / result.tokens_per_second)
        assert (result.bottleneck, result.fits) == ("core", True)
    grown = [a.kind for a, b in zip(short.host_work, long.host_work, strict=True) if a != b]
    assert grown == ["attention"]


@pytest.mark.parametrize("model", ["llama"], indirect=True)
def test_the_command_tells_the_cores_share_and_refuses_other_systems(model):
    words = ["simulate", str(model), "--target", "ulx3s", "--standalone", "--off-chip"]
    assert "The soft core takes 9" in CliRunner().invoke(cli, words).stdout
    report = json.loads(CliRunner().invoke(cli, [*words, "--json"]).stdout)
    assert [memory["name"] for memory in report["memories"]] == ["flash", "SDRAM"]
    for options, cause in (({"lanes": 8}, "own sizes"), ({"target": "kv260"}, "only ulx3s")):
        with pytest.raises(InputError, match=cause):
            simulate(model, standalone=True, **{"target": "ulx3s"} | options)
    with pytest.raises(InputError, match="whole models"):
        simulate(shape=(8, 8), target="ulx3s", standalone=True)


def test_another_board_with_the_same_part_does_not_get_the_ulx3s_pins(model):
    ulx3s = load_target("ulx3s")
    other = replace(ulx3s, fpga=replace(ulx3s.fpga, board=None))
    with pytest.raises(InputError, match="only ulx3s"):
        simulate(model, target=other, standalone=True)


def test_it_does_not_give_the_area_of_the_project_with_a_host(model):
    assert simulate(model, target="ulx3s", standalone=True).luts is None
