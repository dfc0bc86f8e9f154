import json

import msgspec
import pytest
from click.testing import CliRunner

from piq_hw import InputError, list_targets, load_target
from piq_hw.cli import cli
from piq_hw.targets.loading import target_text

KV260 = target_text("kv260")


def test_the_five_boards_are_built_in():
    listed = json.loads(CliRunner().invoke(cli, ["targets", "--json"]).stdout)["targets"]
    assert {"icebreaker", "ulx3s", "tang-nano-20k", "arty-a7", "kv260"} <= {
        t["name"] for t in listed
    }
    assert load_target("KV260") == load_target("kv260")


@pytest.mark.parametrize("target", list_targets(), ids=lambda target: target.name)
def test_each_figure_has_a_source(target):
    tables = {
        name: table
        for name, table in msgspec.to_builtins(target).items()
        if isinstance(table, dict)
    }
    figures = {
        f"{name}.{key}"
        for name, table in tables.items()
        for key, value in table.items()
        if isinstance(value, int | float) and f"\n{key} = " in target_text(target.name)
    }
    assert figures == set(target.sources)


@pytest.mark.parametrize(
    "saved",
    [
        KV260.encode(),
        KV260.replace("\n", "\r\n").encode("utf-8-sig"),
        KV260.replace("= 300", '= "300"').replace("4_294_967_296", "4.294967296e9").encode(),
    ],
    ids=["plain", "windows", "numbers typed otherwise"],
)
def test_a_users_copy_means_the_same(tmp_path, saved):
    (tmp_path / "kv260.toml").write_bytes(saved)
    assert load_target(str(tmp_path / "kv260.toml")) == load_target("kv260")


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (KV260.replace("clock_mhz = 300", "clock_mz = 300").encode(), "Did you mean clock_mhz"),
        (KV260.replace("[memory]", "[memroy]").encode(), "Did you mean memory"),
        (KV260.replace("latency_ns = 200", "").encode(), "missing key `latency_ns` - at `memory`"),
        (KV260.replace("= 300", "= 0").encode(), "fpga.clock_mhz"),
        (KV260.replace("= 300", "= 300_000_000").encode(), "fpga.clock_mhz"),
        (KV260.replace("= 300", "= nan").encode(), "fpga.clock_mhz"),
        (KV260.replace("= 300", "= 300 MHz").encode(), "not valid TOML.*line 7"),
        (KV260.encode("utf-16"), "Save it as UTF-8"),
        (b"", "missing key `fpga`"),
        (b"#" * 2_000_000, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_names_its_fault(tmp_path, saved, cause):
    (tmp_path / "board.toml").write_bytes(saved)
    with pytest.raises(InputError, match=cause):
        load_target(tmp_path / "board.toml")


def test_an_unknown_name_or_missing_file():
    with pytest.raises(InputError, match="Did you mean kv260"):
        load_target("kv26")
    with pytest.raises(InputError, match="no target file"):
        load_target("mine.toml")


def test_cpu_targets_are_listed_with_their_kind():
    listed = json.loads(CliRunner().invoke(cli, ["targets", "--json"]).stdout)["targets"]
    kinds = {target["name"]: target["kind"] for target in listed}
    assert [kinds[name] for name in ("rpi5", "m4-pro", "wasm", "kv260")] == ["cpu"] * 3 + ["fpga"]
    assert "neon-sdot" in CliRunner().invoke(cli, ["targets"]).stdout


def test_the_least_cpu_file(tmp_path):
    (tmp_path / "pc.toml").write_text(
        'kind = "CPU"\n[cpu]\nkernels = "avx2"\nclock_mhz = 3000\ninstructions_per_cycle = 3\n'
        "[memory]\nbytes = 1e9\nmegabytes_per_second = 9000"
    )
    target = load_target(tmp_path / "pc.toml")
    assert (target.name, target.cpu.cores, target.memory.bytes) == ("pc", 1, 10**9)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ('kind = "cpu"', "", 'needs kind = "cpu"'),
        ('kind = "cpu"', 'kind = "gpu"', "Did you mean cpu"),
        ('"neon-sdot"', '"neon-dot"', "Did you mean neon-sdot"),
        ("cores = 4", "core = 4", "Did you mean cores"),
        ("cores = 4", "cores = 0", "cpu.cores.*targets rpi5"),
    ],
)
def test_a_bad_cpu_file_names_its_fault(tmp_path, right, wrong, cause):
    (tmp_path / "board.toml").write_text(target_text("rpi5").replace(right, wrong))
    with pytest.raises(InputError, match=cause):
        load_target(tmp_path / "board.toml")


@pytest.mark.parametrize(
    "command", ["verilog -o out", "synth", "verify", "simulate --shape 8x8 --rtl"]
)
def test_a_cpu_has_no_verilog(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(cli, [*command.split(), "--target", "rpi5"])
    assert result.exit_code == 1 and "rpi5 is a CPU target" in result.stderr
    assert not list(tmp_path.iterdir())
