"""A full disk, a signal, a second run or a slip in `-o` loses nothing."""

import errno
import os
import signal
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
import pytest

from piq_hw import write_firmware
from piq_hw.cli import targets
from piq_hw.files import SCRATCH_PREFIX, filling
from piq_hw.targets.loading import target_text
from tests.field.users import CONFIG, figures, files, finish, refusal, start
from tests.inference.models import random_checkpoint

WRITERS = (
    "quantize tiny --fast -o old.piq",
    "export tiny.piq -o old.gguf",
    "weights tiny.piq --target kv260 -o old.bin",
    "firmware tiny.piq --target rpi5 -o old",
    "explore tiny --target rpi5 -f piq3 -o old.html",
)


@pytest.mark.parametrize("line", WRITERS)
def test_a_full_disk_keeps_the_old_output_and_names_it(piq, line):
    figures(piq(f"{line} --json"))
    before = files()
    status, _, message = finish(start(line, FSIZE=2000))
    assert status == 1 and files() == before
    assert f"cannot write {line.split()[-1]}: " in message and "Free some space" in message


def test_a_full_disk_within_an_exports_large_tensor_is_named(piq):
    random_checkpoint(Path("tiny"), CONFIG | {"intermediate_size": 2048})
    figures(piq("quantize tiny --nearest -o m.piq --json"))
    status, _, message = finish(start("export m.piq -o m.gguf", FSIZE=10_000))
    assert status == 1 and "cannot write m.gguf: " in message


def test_what_a_tool_wrote_to_a_full_disk_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("PIQ_HW_CACHE", str(tmp_path))
    ignoring_it_as_yosys_does = """
from piq_hw.cli import targets
from piq_hw.toolchain.builds import cached_build
from piq_hw.toolchain.programs import run
tool = ["sh", "-c", "head -c 9000 /dev/zero > cells.json; true"]
targets.command.callback = lambda **_: cached_build("x", [], lambda place: run("it", tool, place))
"""
    status, _, message = finish(start("targets", ignoring_it_as_yosys_does, FSIZE=2000))
    assert status == 1 and "Free some space" in message
    assert not list(tmp_path.rglob("cells.json"))


def test_a_full_disk_that_has_no_name_gets_a_remedy(piq, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(targets.command, "callback", full)
    assert "TMPDIR" in refusal(piq, "targets")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_in_mid_write_keeps_the_old_output(piq, ending):
    after_a_tensor = f"""
import signal
from piq_hw.piqfile import writer
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
writer._check_as_declared = lambda *_: signal.raise_signal({int(ending)})
"""
    before = files()
    assert finish(start("quantize tiny --fast -o tiny.piq", after_a_tensor))[0] > 0
    assert files() == before


def test_a_second_signal_does_not_stop_the_cleaning_up(piq):
    twice = """
import shutil, signal
from piq_hw.piqfile import writer
writer._check_as_declared = lambda *_: signal.raise_signal(signal.SIGTERM)
remove = shutil.rmtree
shutil.rmtree = lambda *a, **k: (signal.raise_signal(signal.SIGTERM), remove(*a, **k))
"""
    before = files()
    assert finish(start("quantize tiny --fast -o tiny.piq", twice))[0] == 128 + signal.SIGTERM
    assert files() == before


def test_kill_ends_what_a_threads_tool_started_and_removes_its_scratch_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    Path("tool.sh").write_text(
        'sleep 20 >&- 2>&- & echo $! | tee "$TMPDIR/own" > pid; kill $1; wait'
    )
    with_a_tool = """
import os
from concurrent.futures import ThreadPoolExecutor
from piq_hw.cli import targets
from piq_hw.toolchain.programs import run
def work(**_):
    with ThreadPoolExecutor() as pool:
        pool.submit(run, "it", ["sh", "tool.sh", str(os.getpid())], ".").result()
targets.command.callback = work
"""
    process = start("targets", with_a_tool)
    assert process.wait(timeout=15) == finish(process)[0] == 128 + signal.SIGTERM
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int(Path("pid").read_text())).status() == psutil.STATUS_ZOMBIE
    assert set(map(str, files())) == {"tool.sh", "pid"}


def test_ctrl_c_between_any_two_moves_keeps_the_old_folder(tmp_path, monkeypatch):
    def write(text, *names):
        with filling(Path("out")) as scratch:
            for name in names:
                (scratch / name).parent.mkdir(exist_ok=True)
                (scratch / name).write_text(text)

    def interrupted(source, place, move=Path.replace):
        move(source, place)
        if next(moves) == last:
            raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    write("old", "a", "b/c", "mine")
    before, names = files(), ("a", "b/c", "b/d", "e/f")
    monkeypatch.setattr(Path, "replace", interrupted)
    for last in range(6):  # noqa: B007
        moves = count()
        with pytest.raises(KeyboardInterrupt):
            write("new", *names)
        assert files() == before
    write("new", *names)
    assert [Path("out", name).read_text() for name in (*names, "mine")] == ["new"] * 4 + ["old"]


def test_what_a_killed_run_left_does_not_bar_the_folder(piq):
    Path("out", f"{SCRATCH_PREFIX}left").mkdir(parents=True)
    assert write_firmware("tiny.piq", "out", target="rpi5").files


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("weights tiny.piq --target board.toml -o board.toml", "an input itself"),
        ("quantize tiny/model.safetensors --fast -o link.piq", "an input itself"),
        ("simulate tiny.piq --target kv260 --waves tiny.piq", "does not end in .vcd"),
        ("simulate tiny --target rpi5 --report tiny/config.json", "a checkpoint's file"),
        ("explore tiny --calibrate text.txt -o link.csv", "an input itself"),
        pytest.param(
            "train tiny.piq --against tiny --text text.txt -o text.txt",
            "does not end in .piq",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_an_output_never_replaces_an_input(piq, line, cause):
    Path("board.toml").write_text(target_text("kv260"))
    Path("link.piq").symlink_to("tiny/model.safetensors")
    Path("link.csv").symlink_to("text.txt")
    assert cause in refusal(piq, line)


def test_a_cache_that_cannot_be_written_names_its_setting(piq, monkeypatch):
    monkeypatch.setenv("PIQ_HW_CACHE", os.fspath(Path("text.txt", "cache")))
    code = "from piq_hw.runtime import recipe; recipe.LIBRARY = 'unbuilt.so'"  # as in no wheel
    status, _, message = finish(start("run tiny.piq", code))
    assert status == 1 and "Set PIQ_HW_CACHE" in message
