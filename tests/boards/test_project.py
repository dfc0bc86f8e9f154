import json
import re
import sys
from collections import Counter
from pathlib import Path

import msgspec
import pytest
from click.testing import CliRunner

from piq_hw import InputError, choose_design, load_target, write_verilog
from piq_hw.boards.plan import plan_board
from piq_hw.boards.project import pins_file
from piq_hw.cli import cli
from piq_hw.toolchain.harness import module_ports
from piq_hw.toolchain.programs import find_program, run
from tests.boards.simulated import MODELS
from tests.boards.test_top_levels import BOARDS, VARIANTS


def changed(name, table, **values):
    target = load_target(name)
    inner = msgspec.structs.replace(getattr(target, table), **values)
    return msgspec.structs.replace(target, **{table: inner})


@pytest.mark.parametrize("name", BOARDS)
def test_no_pin_is_used_twice(name):
    plan = plan_board(choose_design("piq3", target=name), load_target(name))
    pins = re.findall(r'SITE "(\w+)"|IO_LOC "\S+" (\d+)|set_io \S+ (\d+)', pins_file(plan))
    assert len(set(pins)) == len(pins) >= 5


@pytest.mark.parametrize(
    ("name", "table", "values", "remedy"),
    [
        ("ulx3s", "fpga", {"clock_mhz": 120}, "fpga.clock_mhz = 100"),
        ("ulx3s", "fpga", {"family": "gowin"}, 'fpga.family = "ecp5"'),
        ("ulx3s", "fpga", {"part": "LFE5U-12F"}, 'fpga.part = "LFE5U-85F"'),
        ("ulx3s", "fpga", {"board": "ulx3"}, "Did you mean ulx3s"),
        ("ulx3s", "memory", {"port_bytes": 4}, "memory.port_bytes = 2"),
        ("tang-nano-20k", "memory", {"bytes": 1 << 24}, "8,388,608 bytes"),
        ("icebreaker", "memory", {"bytes": 1 << 24}, "16,646,144 bytes"),
        ("icebreaker", "link", {"megabytes_per_second": 0.28}, "whole number of cycles"),
    ],
)
def test_a_target_that_the_project_cannot_build_is_refused(tmp_path, name, table, values, remedy):
    target = changed(name, table, **values)
    with pytest.raises(InputError, match=remedy):
        write_verilog(choose_design("piq3", target=target), tmp_path / "out", target=target)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["arty-a7", "kv260"])
def test_the_block_design_joins_every_port_of_the_accelerator(tmp_path, name):
    folder = tmp_path / "a folder"
    write_verilog(choose_design("piq3", target=name, lanes=8), folder, target=name)
    log = run("Tcl", [find_program("tclsh"), MODELS / "vivado.tcl", "build"], folder)
    lines = [line.split(maxsplit=2) for line in log.splitlines()]
    nets, buses = ([ends for kind, *ends in lines if kind == k] for k in ("net", "bus"))

    ports = module_ports((folder / "piq_accelerator.v").read_text(), "piq_accelerator")
    wanted = {f"piq/{port.rpartition('_')[0] or port}" for port in ports}
    joined = Counter(end for ends in nets + buses for end in ends if end.startswith("piq/"))
    assert joined == Counter(wanted) and len(wanted) == {"arty-a7": 6, "kv260": 9}[name]
    assert max(Counter([sink for _, sink in nets] + [e for b in buses for e in b]).values()) == 1
    clock = next(source for source, sink in nets if sink == "piq/aclk")
    assert all(source == clock for source, sink in nets if sink.endswith("aclk"))
    assert "NOT RUN IN VIVADO" in (folder / "block_design.tcl").read_text() and "built" in log


@pytest.fixture(scope="module")
def boardless(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project") / "core"
    target = changed("icebreaker", "fpga", board=None, clock_mhz=30)
    write_verilog(choose_design("piq3", target=target), folder, target=target)
    return folder


def test_a_target_without_a_board_gets_the_accelerator_alone(boardless):
    assert (boardless / "piq_accelerator.v").exists() and not (boardless / "Makefile").exists()


def test_the_driver_compiles_from_the_folder_alone(boardless, tmp_path):
    flags = ["-std=c11", "-Wall", "-Werror", "-ffreestanding", "-c"]
    run("cc", [find_program("cc"), *flags, boardless / "piq_fpga.c"], tmp_path)
    assert b"piq_fpga_multiply" in (tmp_path / "piq_fpga.o").read_bytes()


def test_fusesoc_lints_and_simulates_the_core(boardless, tmp_path):
    fusesoc = [sys.executable, "-m", "fusesoc.main", "--cores-root", boardless, "run", "--target"]
    run("FuseSoC", [*fusesoc, "lint", "piq:hw:accelerator"], tmp_path)
    assert list(tmp_path.glob("build/*/lint/src/*/piq_accelerator.v"))
    assert "PASS" in run("FuseSoC", [*fusesoc, "sim", "piq:hw:accelerator"], tmp_path)


def synth(*options):
    result = CliRunner().invoke(cli, ["synth", "--json", *options])
    return result.exit_code, json.loads(result.stdout)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "on_chip"), VARIANTS)
def test_each_board_meets_its_clock(name, on_chip):
    status, result = synth("--target", name, "--route", *["--on-chip"] * on_chip)
    assert status == 0 and result["basis"] == "routed" and result["fits"]
    assert result["fmax_mhz"] >= {"icebreaker": 24, "tang-nano-20k": 48, "ulx3s": 100}[name]
    assert Path(result["bitstream"]).stat().st_size > 100_000


@pytest.mark.slow
def test_make_builds_the_bitstream_that_was_timed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    write_verilog(choose_design("piq3", target="icebreaker"), tmp_path, target="icebreaker")
    run("make", [find_program("make")], tmp_path)
    timed = Path(synth("--target", "icebreaker", "--route")[1]["bitstream"])
    assert (tmp_path / "piq.bin").read_bytes() == timed.read_bytes()
    assert timed.stat().st_size < 124 * 1024, "the self-test's sector would lie in the bitstream"
