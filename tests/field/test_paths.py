"""Folders with spaces and accents, and names that would be code if they were not kept as text."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from piq_hw.targets.loading import target_text
from piq_hw.toolchain.programs import search_path
from tests.field.users import figures, files, finish, start

FOLDER = "Zoë's (é) files"
MARK = "x9q"
NAME = f'{MARK}"; */ $(a) `b` [bold] {{{{c}}}} <i>\x1b[2J\n{MARK}'


@pytest.fixture
def odd_folder(piq, tmp_path, monkeypatch):
    """It is the current one, and holds the inputs, the scratch files and a cold cache."""
    folder = tmp_path / FOLDER
    folder.mkdir()
    shutil.copyfile("tiny.piq", folder / "mon modèle.piq")
    monkeypatch.setenv("PATH", search_path())
    monkeypatch.setenv("PIQ_HW_CACHE", str(folder / "my cache"))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.chdir(folder)


def result_of(process):
    status, output, errors = finish(process)
    assert status == 0, errors
    return json.loads(output)


@pytest.mark.slow
def test_two_runs_share_one_cold_cache(odd_folder):
    runs = [start("run 'mon modèle.piq' -n 2 --json") for _ in range(2)]
    first, second = map(result_of, runs)
    assert first["logits_sha256"] == second["logits_sha256"]
    assert sum(path.is_dir() for path in Path("my cache/runtimes").iterdir()) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("simulate --shape 4x16 --target icebreaker --rtl", "rtl_cycles"),
        ("simulate --shape 4x16 --target icebreaker --waves 'é w.vcd'", "rtl_cycles"),
        ("verify --lanes 16 --only odd_shapes", "passed"),
        ("synth --lanes 4 --family ice40", "luts"),
        ("boot 'mon modèle.piq' -p ab -n 1", "boot_cycles"),
    ],
)
def test_each_tool_works_there(odd_folder, line, key):
    assert result_of(start(f"{line} --json"))[key] > 0


def named_target(name):
    """Every label of the target is NAME. The iCEBreaker's project refuses another part."""
    lines = target_text(name).splitlines()
    labels = ("name = ", "description = ") + ("part = ",) * (name != "icebreaker")
    typed = (
        f"{old.split()[0]} = {json.dumps(NAME)}" if old.startswith(labels) else old for old in lines
    )
    Path("board.toml").write_text("\n".join([f"name = {json.dumps(NAME)}", *typed]))


@pytest.mark.parametrize(
    ("target", "line"),
    [
        ("esp32-p4", "firmware tiny.piq"),
        ("rpi5", "firmware tiny.piq"),
        pytest.param("icebreaker", "verilog", marks=pytest.mark.slow),
        pytest.param("arty-a7", "verilog --lanes 16", marks=pytest.mark.slow),
    ],
)
def test_a_targets_labels_reach_no_generated_source(piq, target, line):
    named_target(target)
    result = piq(f"{line} --target board.toml -o {shlex.quote(FOLDER)}")
    assert result.exit_code == 0 and "\x1b" not in result.output
    written = {path: content for path, content in files().items() if path.parts[0] == FOLDER}
    assert len(written) > 5
    assert not [
        path for path, content in written.items() if f'{MARK}"'.encode() in (content or b"")
    ]


@pytest.mark.parametrize("target", ["kv260", "rpi5", "esp32-p4"])
def test_names_are_shown_as_text_on_the_terminal(piq, target):
    named_target(target)
    np.savez("w.npz", **{NAME: np.ones((4, 4))})
    figures(piq("quantize w.npz -o w.piq --json"))
    np.savez("bad.npz", **{NAME: np.full((4, 4), np.nan)})
    for line in (
        "inspect w.piq",
        "inspect bad.npz",
        "simulate w.piq --target board.toml",
        f"inspect {shlex.quote(NAME * 9)}",
    ):
        # Click strips escape sequences from all but a terminal, so this looks for their spelling.
        assert r"[bold] {{c}} <i>\x1b[2J" in piq(line).output, line
