import json

import pytest
from click.testing import CliRunner

from piq_hw import prove
from piq_hw.cli import cli
from piq_hw.engines.formal import Properties
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.design import design_engine
from piq_hw.rtl import engine
from piq_hw.rtl.accelerator import axi, floats
from piq_hw.rtl.rows import adders, scaler, sequencer

ADDERS = design_engine("piq3", 5, datapath="adders", max_columns=512)
SMALL = Accelerator(ADDERS, 2, 2, latency=4, vector_latency=4, address_bits=40)


def test_the_command_proves_a_rule_and_reaches_its_case():
    options = ["--target", "icebreaker", "--formal", "--only", "stalled", "--json"]
    result = json.loads(CliRunner().invoke(cli, ["verify", *options]).stdout)
    assert (result["passed"], result["failed"]) == (2, 0)
    assert result["shown"]["stalled_sums_hold_still"] == "proved"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "module", "name", "fault"),
    [
        ("rounds_to_nearest_even", floats, "_BIAS", 126),
        ("stalled_sums_hold_still", scaler, "EnableInserter", lambda _: lambda stages: stages),
        ("refuses_just_the_bad_jobs", engine, "equals", lambda value, number: 1),
        ("takes_only_its_input", sequencer, "WITHIN_BITS", 0),
        ("any_activation_is_exact", adders, "plus", lambda left, right: left | right),
        ("any_scale_is_exact", scaler, "pick", lambda choices, index: choices[-1]),
        ("m_axi_weights1_ar_bursts_are_legal", axi, "_INCREMENTING", 2),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_in_the_design_breaks_its_rule(monkeypatch, rule, module, name, fault):
    monkeypatch.setattr(module, name, fault)
    assert prove(SMALL, only=f"^{rule}").tests[rule].startswith("broken")


@pytest.mark.slow
def test_assumptions_that_allow_nothing_are_no_proof(monkeypatch):
    monitor = Properties.monitor
    monkeypatch.setattr(
        Properties,
        "monitor",
        lambda *given, **named: monitor(*given, **named).replace("started || rst", "rst"),
    )
    assert prove(ADDERS, only="stalled").tests == {
        "stalled_sums_hold_still": "no module could break it",
        "reaches_a_stalled_sum": "never reached",
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    "design",
    [SMALL, *(design_engine(format, 16) for format in ("piq3", "ternary", "nf3"))],
    ids=lambda design: design.describe(),
)
def test_every_property_holds(design):
    result = prove(design)
    assert {name: why for name, why in result.tests.items() if why} == {}
    assert result.passed >= 12


def test_proofs_take_no_other_verilog():
    assert CliRunner().invoke(cli, ["verify", "--formal", "--netlist", "ice40"]).exit_code == 2
