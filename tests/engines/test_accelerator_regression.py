import json

import pytest
from click.testing import CliRunner

from piq_hw import choose_accelerator, list_targets, verify
from piq_hw.cli import cli
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.design import design_engine
from piq_hw.rtl.accelerator import core

SMALL = Accelerator(design_engine("piq3", 16, datapath="adders", max_columns=512), 2, 2, latency=4)


def failures(result):
    return {name: why for name, why in result.tests.items() if why}


def test_the_command_runs_both_benches():
    options = ["--target", "icebreaker", "--only", "odd_shapes|burst_edges|full_queue", "--json"]
    result = CliRunner().invoke(cli, ["verify", *options])
    assert result.exit_code == 0
    assert list(json.loads(result.stdout)["tests"]) == [
        "odd_shapes",
        "axi_burst_edges",
        "axi_full_queue",
    ]


@pytest.mark.slow
def test_an_accelerator_that_ignores_bus_errors_fails(monkeypatch):
    monkeypatch.setattr(core, "is_error", lambda response: response[0])
    assert list(failures(verify(SMALL, only="bus_errors"))) == ["axi_bus_errors"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "accelerator",
    [
        SMALL,
        choose_accelerator("piq3"),
        choose_accelerator("nf4", target="icebreaker"),
        choose_accelerator("ternary", target="ulx3s"),
        choose_accelerator("piq3", target="icebreaker", on_chip=True),
        *(choose_accelerator("piq3", target=target) for target in list_targets("fpga")),
    ],
    ids=Accelerator.describe,
)
def test_the_accelerator_passes_its_regression(accelerator):
    result = verify(accelerator, only="axi_")
    assert failures(result) == {} and result.passed == 15
