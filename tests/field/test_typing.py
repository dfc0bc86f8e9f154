"""Names, recipes and files as people type and save them."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from piq_hw import load
from piq_hw.targets.loading import target_text
from tests.field.users import CONFIG, figures, finish, refusal, start


@pytest.mark.parametrize(
    ("line", "meant", "status"),
    [
        ("quantise tiny", "quantize", 2),
        ("simulate tiny --taget kv260", "--target", 2),
        ("simulate tiny --target kv260 --datapath adder", "adders", 2),
        ("synth --family ECP", "ecp5", 2),
        ("simulate tiny --target esp32p4", "esp32-p4", 1),
        ("simulate tiny --target kv260 -f pi3", "piq3", 1),
        ("simulate tiny --target rpi5 --cache in8", "int8", 1),
        ("run tiny.piq --backend refrence", "reference", 1),
        ("run tiny.piq --backend rtl:kv26", "kv260", 1),
        ("quantize tiny --recipe valeu=piq4 -o m.piq", "value", 1),
        ("study phase_transtion", "phase-transition", 1),
        ("bench estimat", "estimate", 1),
        ("run tinny.piq", "tiny.piq", 1),
        ("run tiny.pig", "tiny.piq", 1),
        ("eval tiny.piq --against tiny --text text.tx", "text.txt", 1),
        ("explore tiny --calibrate text.tx", "text.txt", 1),
    ],
)
def test_a_misspelt_name_is_answered_with_the_nearest(piq, line, meant, status):
    assert f"Did you mean {meant}?" in refusal(piq, line, status)


def test_a_checkpoint_in_place_of_a_piq_file_is_sent_to_quantize(piq):
    for line in ("run tiny", "run org/model", "export tiny -o m.gguf"):
        assert "`piq-hw quantize` makes one" in refusal(piq, line)


def test_a_misspelt_key_of_a_configuration(piq):
    Path("tiny/config.json").write_text(json.dumps(CONFIG).replace("hidden_size", "hiden_size"))
    assert "Is 'hiden_size' meant" in refusal(piq, "inspect tiny")


def test_a_recipe_may_have_spaces_capitals_and_other_separators(piq):
    def made(recipe):
        figures(piq(f"quantize tiny --fast --recipe '{recipe}' -o m.piq --json"))
        return Path("m.piq").read_bytes()

    assert made("Value = PIQ4;\r\n down = piq3 : e,\r\n") == made("value=piq4,down=piq3:e")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("text.txt", "eval tiny.piq --against tiny --text text.txt"),
        ("text.txt", "quantize tiny --calibrate text.txt -o m.piq"),
        ("text.txt", "explore tiny --calibrate text.txt"),
        ("text.txt", "train tiny.piq --against tiny --text text.txt -o m.piq"),
        ("tiny/config.json", "simulate tiny --target rpi5"),
        ("board.toml", "simulate tiny --target board.toml"),
    ],
)
def test_another_encoding_is_named_and_never_misread(piq, name, line, encoding):
    # Without a mark, UTF-16 of plain letters is also valid UTF-8.
    Path(name).write_text("abc " * 999 + "é" * (encoding == "cp1252"), encoding)
    assert f"{name} is not UTF-8 text" in refusal(piq, line)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"rv32"', "\u201crv32\u201d", r"Repair 'kernels = \u201crv32\u201d'"),
        ("cores = 2", "cores\xa0= 2", r"Repair 'cores\xa0= 2'"),
        ("= 360", "= 360,5", "Repair 'clock_mhz = 360,5'"),
        ("= 360", "= " + "9" * 5000, "not valid TOML"),
        ("8_388_608", "134_217_728", "<= 67108864 - at `psram.bytes`"),
    ],
    ids=["curly quotes", "no-break space", "decimal comma", "endless number", "too much PSRAM"],
)
def test_a_slip_in_a_target_file_is_shown(piq, old, new, cause):
    Path("board.toml").write_text(target_text("esp32-p4").replace(old, new), "utf-8")
    assert cause in refusal(piq, "simulate tiny --target board.toml")


def test_the_suffix_that_notepad_adds(piq):
    Path("board.toml.txt").write_text(target_text("rpi5"))
    assert "Did you mean board.toml.txt?" in refusal(piq, "simulate tiny --target board.toml")


def test_a_terminal_that_lacks_a_character_shows_its_code(piq, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    status, output, _ = finish(start("run tiny.piq -p \u4e2d -n 1"))
    assert status == 0 and output.startswith(r"\u4e2d")


def test_a_file_whose_name_is_no_utf8(piq):
    name = os.fsdecode(b"caf\xe9.npy")
    try:
        np.save(name, np.ones((2, 2)))
    except OSError:
        pytest.skip("this file system takes only UTF-8")
    figures(piq(f"quantize {name} -o m.piq --json"))
    assert list(load("m.piq").tensors) == ["caf?"]
