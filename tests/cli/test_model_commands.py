import json

import numpy as np
import pytest
from click.testing import CliRunner

from piq_hw import load
from piq_hw.cli import cli
from tests.samples import TOKENIZER, gaussian, write_checkpoint


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_checkpoint(tmp_path / "tiny")
    np.save("w.npy", gaussian(4, 256))
    return lambda line: CliRunner().invoke(cli, line, catch_exceptions=False)


def test_quantize_then_inspect(run, tmp_path):
    made = run("quantize tiny -f PIQ4 --head-format piq8 -o m.piq --json")
    assert "no tokenizer" in made.stderr
    report, listed = json.loads(made.stdout), json.loads(run("inspect m.piq --json").stdout)
    assert report["file_bytes"] == listed["file_bytes"] == (tmp_path / "m.piq").stat().st_size
    assert report["bits_per_weight"] == listed["bits_per_weight"]
    formats = {tensor["name"]: tensor["format"] for tensor in listed["tensors"]}
    assert (formats["layers.1.up"], formats["embedding"]) == ("piq4", "piq8")
    lines = [line.split() for line in run("inspect m.piq").stdout.splitlines()]
    assert ["layers.*.up", "2", "43x16", "piq4,", "gain,", "Hadamard", "860", "B"] in lines
    assert "layers.1.up" in run("inspect m.piq --all").stdout


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--calibration-tokens 512", "Calibrated on 512 tokens that the model sampled"),
        ("--fast --portable", "with a piq8 head"),
        ("--recipe hybrid", "rounded as they are"),
        ("--fast --budget 1MB --head-format piq4", "1 in piq4, 14 in piq8"),
    ],
)
def test_quantize_says_what_it_did(run, options, said):
    assert said in run(f"quantize tiny {options} -o m.piq").stdout


def test_the_plain_formula(run):
    result = run("quantize w.npy --alpha 2 -k 8 --constant e --mid-rise -o w.piq")
    assert "piq3-mid matrices, 3.062 bits" in result.stdout
    assert (load("w.piq").tensors["w"].scales == np.float16(2 * np.e / 8)).all()


def test_inspect_lists_and_checks_floats_too(run):
    (listed,) = json.loads(run("inspect w.npy --json").stdout)["tensors"]
    assert (listed["shape"], listed["format"]) == ([4, 256], "float32")
    assert "layers.*.up" in run("inspect tiny").stdout
    np.save("w.npy", np.full((2, 2), np.nan))
    assert "finite" in run("inspect w.npy").stderr


@pytest.mark.parametrize(("tokens", "accepted"), [(25, False), (49, True), (50, True), (51, False)])
def test_a_tokenizer_of_another_size_is_refused(run, tmp_path, tokens, accepted):
    vocab = {str(n): n for n in range(tokens - 1)}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    added = {"id": tokens - 1, "content": "<end>", **flags}
    described = TOKENIZER | {
        "model": TOKENIZER["model"] | {"vocab": vocab},
        "added_tokens": [added],
    }
    (tmp_path / "t.json").write_text(json.dumps(described))
    result = run("quantize tiny --fast --tokenizer t.json -o m.piq")
    assert (tmp_path / "m.piq").exists() == accepted
    assert accepted or f"{tokens} tokens, and the model 50" in result.stderr


def test_formats(run):
    listed = {entry["name"]: entry for entry in json.loads(run("formats --json").stdout)["formats"]}
    assert listed["piq3"]["bits_per_weight"] == 3.0625
    assert "-3.5 to 3.5" in run("formats").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("quantize gone.npy -o m.piq", "gone.npy does not exist"),
        ("quantize w.npy -f piq5 -o m.piq", "unknown format 'piq5'"),
        ("quantize w.npy --alpha -1 -o m.piq", "alpha must be positive"),
        ("quantize tiny --tokenizer tiny/config.json -o m.piq", "describes no tokenizer"),
        ("quantize w.npy --tokenizer tiny/config.json -o m.piq", "no use for a tokenizer"),
        ("quantize tiny --fast --calibrate tiny/config.json -o m.piq", "uses no calibration"),
        ("quantize tiny -k 4 --calibrate tiny/config.json -o m.piq", "uses no calibration"),
        ("quantize tiny -k 4 --calibration-tokens 512 -o m.piq", "uses no calibration"),
        ("quantize w.npy --calibrate tiny/config.json -o m.piq", "bare matrices cannot be run"),
        ("quantize tiny --fast --nearest -o m.piq", "different methods"),
        ("quantize tiny --calibration-tokens 0 -o m.piq", "Give 512 to"),
        ("quantize tiny --seed -1 -o m.piq", "0 or more"),
        ("quantize tiny --budget 1kB -o m.piq", "smallest file"),
        ("quantize tiny --budget 1MB -f piq3 -o m.piq", "a budget chooses formats"),
        ("inspect gone.piq", "gone.piq does not exist"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(run, tmp_path, line, message):
    result = run(line)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"tiny", "w.npy"}
