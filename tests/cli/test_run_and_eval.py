import json
from dataclasses import asdict

import pytest
from click.testing import CliRunner

from piq_hw import evaluate
from piq_hw.cli import cli
from tests.inference.models import CONFIGS, quantized, random_checkpoint


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text("a cab, a bat. " * 6)
    return quantized(random_checkpoint(tmp_path, CONFIGS["gpt2"]))


def run(line):
    return CliRunner().invoke(cli, line, catch_exceptions=False)


def test_run_passes_on_its_options(model):
    line = "run 0.piq -p ab -n 9 --temperature 2 --top-k 99 --top-p 0.7 --seed 3 --cache int8"
    report = json.loads(run(f"{line} --backend reference --threads 2 --json").stdout)
    expected = model.run("ab", 9, temperature=2, top_k=99, top_p=0.7, seed=3, cache="int8")
    for key in ("text", "tokens", "logits_sha256"):
        assert report[key] == getattr(expected, key)
    assert min(report["tokens_per_second"], report["prompt_tokens_per_second"]) > 0


def test_run_shows_the_prompt_and_keeps_escapes_off_the_terminal(model):
    shown = run(["run", "0.piq", "-p", "a\x1b]b\n", "--context", "9"])
    assert shown.stdout.startswith("a\\x1b]b\n")
    assert "context of 9 is full" in shown.stderr
    refused = run("run 0.piq -p abc --context 2")
    assert (refused.exit_code, refused.stdout) == (1, "")


def test_eval(model):
    line = "eval 0.piq --against . --text text --context 32"
    shown, report = run(line), json.loads(run(f"{line} --json").stdout)
    expected = asdict(evaluate(model, ".", "text", context=32))
    assert report | {"seconds": 0} == expected | {"seconds": 0}
    assert report["file_bytes"] == model.file.path.stat().st_size
    assert "only 2 of 16 chunks" in shown.stderr
    assert f"{report['perplexity']:.2f}" in shown.stdout
    assert "layers.1" in shown.stdout
    assert "layers.1" not in run(f"{line} --no-layers").stdout
