import json

import numpy as np
import pytest
from click.testing import CliRunner

import piq_hw
from piq_hw import InputError
from piq_hw.cli import cli
from piq_hw.training import distilling
from tests.inference.models import CONFIGS, random_checkpoint
from tests.samples import public_data


@pytest.fixture(autouse=True)
def own_saves(tmp_path, monkeypatch):
    monkeypatch.setattr("piq_hw.training.saving.cache_folder", lambda: tmp_path / "cache")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = random_checkpoint(tmp_path_factory.mktemp("model"), CONFIGS["llama"])
    letters = np.random.default_rng(0).choice(list("ab cdefgh"), 3000)
    for name in ("text.txt", "other.txt"):
        (folder / name).write_text("".join(letters := np.roll(letters, 1234)[::-1]))
    for format in ("piq2", "piq6", "pi-ternary"):
        piq_hw.quantize_model(folder, folder / f"{format}.piq", format=format, fast=True)
    return folder


def train(folder, output, format="piq2", **options):
    model = folder / f"{format}.piq"
    return piq_hw.train(model, folder, folder / "text.txt", output, threads=1, **options)


@pytest.mark.parametrize("stages", [{"epochs": 0}, {"block_epochs": 0}])
def test_each_stage_lowers_the_kl_and_keeps_the_size(folder, tmp_path, stages):
    result = train(folder, tmp_path / "t.piq", learning_rate=5, **stages)
    assert result.improved and result.kl_after < 0.95 * result.kl_before
    before, after = (
        piq_hw.evaluate(path, folder, folder / "other.txt", 4, context=128, layers=False)
        for path in (folder / "piq2.piq", tmp_path / "t.piq")
    )
    assert after.kl < before.kl and after.file_bytes == before.file_bytes


def test_k_is_chosen_for_each_matrix_and_pi_bitnet_trains(folder, tmp_path):
    result = train(folder, tmp_path / "t.piq", "pi-ternary", k="auto")
    assert result.improved and len(result.k) == 14 and set(result.k.values()) <= {2, 3, 4}
    assert piq_hw.load(tmp_path / "t.piq").tensors["layers.0.up"].format.name == "pi-ternary"


@pytest.mark.parametrize(("format", "fluent"), [("piq6", True), ("pi-ternary", False)])
def test_only_a_fluent_model_trains_on_its_own_words(folder, tmp_path, monkeypatch, format, fluent):
    seen = []
    monkeypatch.setattr(distilling.Distillation, "run", lambda run: seen.append(run.windows))
    result = train(folder, tmp_path / "t.piq", format, tokens=1000)
    assert (result.kl_before <= 0.25) == fluent and 1000 <= result.tokens < 1400
    first, second = np.split(seen[0].training[:6], 2)
    assert (first[:, :16] == second[:, :16]).all() == fluent
    assert (first[:, 16:] != second[:, 16:]).mean() > 0.5


def test_a_worse_result_is_never_written(folder, tmp_path):
    result = train(folder, tmp_path / "t.piq", k=8, block_epochs=0, epochs=0)
    assert not result.improved and result.trained_kl > result.kl_after == result.kl_before
    assert (tmp_path / "t.piq").read_bytes() == (folder / "piq2.piq").read_bytes()


@pytest.mark.parametrize("stop", [("distilling blocks", 1), ("tuning the model", 3)])
def test_an_interrupted_run_resumes_to_the_same_bytes(folder, tmp_path, monkeypatch, stop):
    monkeypatch.setattr(distilling, "_SAVE_EVERY", 2)
    steps = []

    def interrupt(label, done, total):
        if (label, done) == stop:
            raise KeyboardInterrupt

    assert not train(folder, tmp_path / "whole.piq").resumed
    with pytest.raises(KeyboardInterrupt):
        train(folder, tmp_path / "t.piq", progress=interrupt)
    assert not (tmp_path / "t.piq").exists()
    assert train(folder, tmp_path / "t.piq", progress=lambda *step: steps.append(step[:2])).resumed
    assert (tmp_path / "t.piq").read_bytes() == (tmp_path / "whole.piq").read_bytes()
    assert (("tuning the model", 1) in steps) == (stop[0] == "distilling blocks")
    assert not list((tmp_path / "cache").rglob("*.safetensors"))


def test_a_diverging_run_is_an_error_that_leaves_the_model_alone(folder, tmp_path):
    model = tmp_path / "m.piq"
    model.write_bytes(original := (folder / "piq2.piq").read_bytes())
    with pytest.raises(InputError, match=r"diverged.*--learning-rate"):
        piq_hw.train(model, folder, folder / "text.txt", model, learning_rate=1e5)
    assert model.read_bytes() == original


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--k 9", "2 to 8"),
        ("--learning-rate nan", "positive"),
        ("--epochs -1", "0 to 1,000"),
        ("--device tpu", "no device 'tpu'"),
        ("--text config.json", "needs 1,024"),
        ("--against piq2.piq", "float checkpoint"),
        ("-o absent/t.piq", "does not exist"),
    ],
)
def test_bad_input_names_its_cause(folder, monkeypatch, options, cause):
    monkeypatch.chdir(folder)
    usual = "train piq2.piq --against . --text text.txt -o t.piq"
    result = CliRunner().invoke(cli, f"{usual} {options}".split())
    assert result.exit_code == 1 and cause in result.stderr


def test_the_command_gives_json(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    arguments = ["train", "piq2.piq", "--against", ".", "--text", "text.txt", "--json"]
    result = CliRunner().invoke(cli, [*arguments, "--tokens", "1", "-o", str(tmp_path / "t.piq")])
    assert json.loads(result.stdout)["kl_before"] > 0


@pytest.mark.slow
def test_a_real_model_improves_on_the_test_text(tmp_path):
    name, text = "openai-community/gpt2", public_data("wikitext2-calibration.txt")
    piq_hw.quantize_model(name, tmp_path / "m.piq", format="piq2", fast=True)
    piq_hw.train(tmp_path / "m.piq", name, text, tmp_path / "t.piq", tokens=8192, epochs=0)
    before, after = (
        piq_hw.evaluate(tmp_path / file, name, public_data("wikitext2-test.txt"), 2, layers=False)
        for file in ("m.piq", "t.piq")
    )
    assert after.kl < 0.7 * before.kl
