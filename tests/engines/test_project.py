import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from piq_hw import ToolError, choose_design, write_verilog
from piq_hw.cli import cli
from piq_hw.engines.project import engine_file
from piq_hw.hardware.design import design_engine
from piq_hw.hardware.job import Job
from piq_hw.toolchain.programs import find_program, run

REPOSITORY = Path(__file__).parents[2]


def run_testbench(folder, language="-g2005"):
    sources = ["piq_engine.v", "piq_engine_tb.v"]
    run("Icarus", [find_program("iverilog"), language, "-o", "tb", *sources], folder)
    return run("the testbench", [find_program("vvp"), "tb"], folder)


@pytest.mark.parametrize(
    "options",
    [
        "-f piq3 --lanes 256",
        "-f ternary --lanes 256",
        "-f piq3 --target icebreaker",
        "-f piq2 --target kv260",
        "-f nf3 --lanes 64",
        "-f nf4 --lanes 4 --max-columns 512",
        "-f piq8 --lanes 3 --max-columns 512",
        "-f ternary --lanes 16 --max-columns 32768",
    ],
)
def test_the_verilog_passes_lint_with_no_waiver(tmp_path, options):
    result = CliRunner().invoke(cli, ["verilog", *options.split(), "-o", tmp_path, "--json"])
    written = json.loads(result.stdout)
    assert sorted(written["files"]) == sorted(map(str, tmp_path.iterdir()))
    lint = ["--lint-only", "--default-language", "1364-2005", "--top-module", written["top"]]
    run("Verilator", [find_program("verilator"), *lint, "piq_engine.v"], tmp_path)
    text = (tmp_path / "piq_engine.v").read_text()
    assert "lint_off" not in text and str(REPOSITORY) not in text


@pytest.mark.parametrize(("format", "language"), [("piq3", "-g2005"), ("ternary", "-g2012")])
def test_the_testbench_passes_and_can_fail(tmp_path, format, language):
    write_verilog(design_engine(format, 32), tmp_path)
    assert "PASS" in run_testbench(tmp_path, language)

    lines = (tmp_path / "sums.hex").read_text().splitlines()
    lines[-1] = f"{int(lines[-1], 16) ^ 1:019x}"
    (tmp_path / "sums.hex").write_text("\n".join(lines))
    with pytest.raises(ToolError, match="errors in 2 beats"):
        run_testbench(tmp_path, language)


def test_the_printed_command_tests_a_familys_verilog(tmp_path):
    options = ["verilog", "--lanes", "5", "--family", "xc7", "-o", tmp_path]
    command = CliRunner().invoke(cli, options).stdout.splitlines()[-1].split(": ")[1]
    assert "LUT6_2" in (tmp_path / "piq_engine.v").read_text()
    assert "PASS" in run("the printed command", ["sh", "-c", command], tmp_path)


def test_the_c_header_makes_the_same_job_words(tmp_path):
    design = choose_design("piq3", target="arty-a7")
    write_verilog(design, tmp_path)
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "piq_engine.h"\nint main(void) {\n'
        'printf("%llu %llu", (unsigned long long)piq_engine_job(1537, 577, 3, 1),\n'
        "(unsigned long long)piq_engine_job(1, 8193, 3, 1)); }\n"
    )
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-fsanitize=undefined"]
    run("cc", [find_program("cc"), *flags, "main.c", "-o", "main"], tmp_path)
    assert (
        run("main", [tmp_path / "main"], tmp_path)
        == f"{Job(design, design.format, 1537, 577).word} 0"
    )


@pytest.mark.parametrize("format", ["piq3", "ternary"])
def test_the_verilog_in_the_repository_is_current(format):
    stored = (REPOSITORY / "rtl" / f"{format}_engine.v").read_text()
    current = stored == engine_file(choose_design(format))
    assert current, "run scripts/update-generated"


def test_a_refused_design_or_folder_leaves_nothing(tmp_path):
    result = CliRunner().invoke(cli, ["verilog", "--lanes", "0", "-o", tmp_path / "out"])
    assert result.exit_code == 1 and not list(tmp_path.iterdir())
    (tmp_path / "sums.hex").mkdir()
    result = CliRunner().invoke(cli, ["verilog", "--lanes", "5", "-o", tmp_path])
    assert result.exit_code == 1 and [path.name for path in tmp_path.iterdir()] == ["sums.hex"]
