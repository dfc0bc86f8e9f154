import json

import pytest
from click.testing import CliRunner

from piq_hw import choose_accelerator, verify
from piq_hw.cli import cli
from piq_hw.engines import regression
from piq_hw.hardware.design import design_engine

# Icarus runs cells at a few hundred cycles a second.
SAMPLE = "odd_shapes|extreme_values|back_pressure|axi_burst_edges|axi_bus_errors"


def test_the_command_tests_a_netlist():
    options = ["--netlist", "ice40", "--lanes", "5", "--max-columns", "512", "--only", "odd_shapes"]
    result = CliRunner().invoke(cli, ["verify", *options, "--json"])
    assert result.exit_code == 0 and json.loads(result.stdout)["passed"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "format"),
    [
        ("ice40", "piq3"),
        ("ice40", "nf4"),
        ("ecp5", "piq3"),
        ("gowin", "piq3"),
        ("xc7", "piq3"),
        ("xc7", "ternary"),
        ("xc7", "nf3"),
    ],
)
def test_each_familys_netlist_gives_the_same_sums(family, format):
    accelerator = choose_accelerator(format, family=family, lanes=4, max_columns=512)
    result = verify(accelerator, family=family, netlist=True, only=SAMPLE)
    assert {name: why for name, why in result.tests.items() if why} == {}
    assert result.passed == 5


@pytest.mark.slow
def test_a_netlist_that_differs_from_its_source_fails(monkeypatch):
    """As when Yosys packed one register into two DSPs."""
    verilog_for = regression.verilog_for
    wrong = "`ifdef SYNTHESIS\n`define PLUS -\n`else\n`define PLUS +\n`endif\n"
    monkeypatch.setattr(
        regression,
        "verilog_for",
        lambda *given: wrong + verilog_for(*given).replace(") + $signed", ") `PLUS $signed"),
    )
    design = design_engine("piq3", 5, datapath="adders", max_columns=512)
    assert verify(design, family="ice40", only="odd_shapes").failed == 0
    assert verify(design, family="ice40", netlist=True, only="odd_shapes").failed == 1
