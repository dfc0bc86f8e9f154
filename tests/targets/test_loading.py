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
        if isinstance(value, int | float)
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
        (KV260.replace("= 300", "= 300 MHz").encode(), "not valid TOML.*line 6"),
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
