import json
import re

import pytest
from click.testing import CliRunner

from piq_hw import InputError, ToolError, choose_design, verify
from piq_hw.cli import cli
from piq_hw.hardware.design import design_engine
from piq_hw.rtl.verilog import engine_verilog

SMALL = design_engine("piq3", 5, max_columns=512)
SMALL_OPTIONS = ["--lanes", "5", "--max-columns", "512"]


@pytest.mark.parametrize(
    ("format", "lanes", "scalers"),
    [
        ("piq3", 5, 1),
        ("piq3", 64, 1),
        ("piq2", 64, 1),
        ("piq4-mid", 16, 1),
        ("piq8", 20, 5),
        ("ternary", 48, 1),
        ("ternary5", 128, 2),
        ("nf3", 11, 1),
        pytest.param("piq3", 256, 1, marks=pytest.mark.slow),
        pytest.param("ternary", 256, 1, marks=pytest.mark.slow),
    ],
)
def test_the_engine_passes_its_regression(format, lanes, scalers):
    result = verify(design_engine(format, lanes, scalers=scalers, max_columns=1024), seed=lanes)
    assert {name: why for name, why in result.tests.items() if why} == {}
    assert result.passed == 10


def test_the_engine_for_ice40_passes_its_regression():
    result = verify(choose_design("piq3", family="ice40", lanes=21, max_columns=512))
    assert "adders" in result.design and (result.passed, result.failed) == (10, 0)


@pytest.mark.parametrize(
    ("family", "format", "lanes", "max_columns", "only"),
    [
        ("xc7", "ternary", 64, 512, "every_format|extreme"),
        ("ecp5", "piq3", 11, 512, "every_format|back_pressure"),
        *(
            pytest.param(*row, None, marks=pytest.mark.slow)
            for row in (
                ("xc7", "piq3", 256, 1024),
                ("xc7", "ternary", 256, 1024),
                ("xc7", "piq3", 5, 512),
                ("xc7", "piq2", 16, 512),
                ("xc7", "ternary", 16, 512),
                ("xc7", "ternary", 32, 512),
                ("ecp5", "piq3", 128, 8192),
                ("ecp5", "piq3", 5, 32768),
                ("ecp5", "ternary", 128, 1024),
            )
        ),
    ],
)
def test_a_familys_own_verilog_passes_it_too(family, format, lanes, max_columns, only):
    design = design_engine(format, lanes, max_columns=max_columns)
    primitive = {"xc7": "LUT6_2", "ecp5": "DP16KD"}[family]
    assert primitive in engine_verilog(design, family) and primitive not in engine_verilog(design)
    result = verify(design, family=family, only=only)
    assert {name: why for name, why in result.tests.items() if why} == {}
    assert result.passed == (2 if only else 10)


def wrapped(tmp_path, **changes):
    """A user's own top module around the engine, with some connections changed."""
    ports = {"clk": ("input", 1), "rst": ("input", 1), "refused": ("output", 1)}
    for name, bits in (("s_axis_job", 40), ("s_axis_activations", 32), ("s_axis_weights", 16)):
        ports |= {f"{name}_tdata": ("input", bits), f"{name}_tvalid": ("input", 1)}
        ports[f"{name}_tready"] = ("output", 1)
    ports |= {"m_axis_sums_tdata": ("output", 72), "m_axis_sums_tready": ("input", 1)}
    ports |= {"m_axis_sums_tvalid": ("output", 1), "m_axis_sums_tlast": ("output", 1)}
    declared = ", ".join(f"{way} [{bits - 1}:0] {name}" for name, (way, bits) in ports.items())
    body = changes.pop("body", "")
    connected = ", ".join(f".{name}({changes.get(name, name)})" for name in ports)
    folder = tmp_path / "my d\N{LATIN SMALL LETTER E WITH ACUTE}sign"
    folder.mkdir()
    (folder / "engine.v").write_text(engine_verilog(SMALL))
    (folder / "mine.v").write_text(
        f"module mine({declared});\n{body}\npiq_engine inner({connected});\nendmodule\n"
    )
    return ["--top", "mine", *(f"--verilog={path}" for path in folder.iterdir())]


def run_verify(*options):
    result = CliRunner().invoke(cli, ["verify", *SMALL_OPTIONS, "--json", *options])
    return result.exit_code, json.loads(result.stdout) if result.stdout else result.stderr


def test_a_users_right_verilog_passes(tmp_path):
    code, result = run_verify(*wrapped(tmp_path), "--only", "odd_shapes|refused")
    assert (code, result["passed"], result["failed"]) == (0, 2, 0)


@pytest.mark.parametrize(
    ("test", "changes"),
    [
        ("every_format", {"s_axis_job_tdata": "s_axis_job_tdata | 40'h10_0000_0000"}),
        ("odd_shapes", {"m_axis_sums_tlast": "", "body": "assign m_axis_sums_tlast = 0;"}),
        (
            "idle_inputs",
            {
                "s_axis_weights_tvalid": "s_axis_weights_tvalid | seen",
                "body": "reg seen = 0; always @(posedge clk) if (s_axis_weights_tvalid) seen <= 1;",
            },
        ),
        ("back_pressure", {"m_axis_sums_tready": "1'b1"}),
        (
            "extreme_values",
            {
                "m_axis_sums_tdata": "wide",
                "body": "wire [71:0] wide; assign m_axis_sums_tdata = $signed(wide[63:0]);",
            },
        ),
        (
            "reset_in_mid_stream",
            {"rst": "rst & !once", "body": "reg once = 0; always @(posedge clk) once <= 1;"},
        ),
        (
            "reset_in_mid_stream",
            {
                "rst": "rst & stalled !== 1",
                "body": "reg stalled; "
                "always @(posedge clk) stalled <= !rst & m_axis_sums_tvalid & !m_axis_sums_tready;",
            },
        ),
        ("refused_jobs", {"refused": "", "body": "assign refused = 0;"}),
        (
            "refused_jobs",
            {
                "s_axis_weights_tready": "ready",
                "body": "wire ready; "
                "assign s_axis_weights_tready = ready | refused & !s_axis_job_tvalid;",
            },
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_engine_fails(tmp_path, test, changes):
    code, result = run_verify(*wrapped(tmp_path, **changes), "--only", test)
    assert (code, result["passed"], result["failed"]) == (1, 0, 1)


def test_one_wrong_operator_in_the_datapath_fails(tmp_path):
    text = engine_verilog(SMALL)
    start = text.index("module \\piq_engine.block_dots.slice_0")
    (tmp_path / "broken.v").write_text(text[:start] + re.sub(" - ", " + ", text[start:], count=1))
    result = verify(SMALL, verilog=[tmp_path / "broken.v"], only="odd_shapes")
    assert "beat" in result.tests["odd_shapes"]


def test_verilog_for_another_design_is_told_so(tmp_path):
    (tmp_path / "other.v").write_text(engine_verilog(design_engine("piq3", 10)))
    result = verify(SMALL, verilog=[tmp_path / "other.v"], only="odd_shapes")
    assert "has 56 bits, and this design's has 32" in result.tests["odd_shapes"]


def test_no_test_collected_is_a_failure():
    code, message = run_verify("--only", "no_such_test")
    assert code == 1 and "no test ran" in message


@pytest.mark.parametrize(
    ("option", "cause"), [("--only=*reset", "not a regular expression"), ("--top=x", "--verilog")]
)
def test_a_bad_option_names_its_cause(option, cause):
    code, message = run_verify(option)
    assert code == 1 and cause in message


def test_verilog_that_is_missing_or_does_not_compile(tmp_path):
    with pytest.raises(InputError, match="no Verilog file"):
        verify(SMALL, verilog=[tmp_path / "absent.v"])
    (tmp_path / "netlist.vg").write_text("module piq_engine(;")
    with pytest.raises(ToolError, match=r"netlist\.vg:1: syntax error"):
        verify(SMALL, verilog=[tmp_path / "netlist.vg"])


def test_a_missing_simulator_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PIQ_HW_CACHE", str(tmp_path))
    with pytest.raises(ToolError, match="apt install iverilog"):
        verify(SMALL)
