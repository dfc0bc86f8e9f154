import json
import shutil

import pytest

from piq_hw import load, quantize_model
from piq_hw.bench import commands
from piq_hw.bench._generated import TEN_TIMES, generated_checkpoint
from piq_hw.bench._measure import Figure, Settings
from piq_hw.bench._rows import ROWS, Row
from piq_hw.bench._running import run_benchmark
from piq_hw.cli import cli
from piq_hw.families.registry import read_config, tensor_specs
from tests.bench.test_running import bench

SMALL = TEN_TIMES | {
    "hidden_size": 32,
    "intermediate_size": 80,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "vocab_size": 1000,
}


def figures(*models, rows=()):
    settings = Settings(str(models[0]), more_models=list(map(str, models[1:])), rows=rows)
    return list(run_benchmark("commands", settings))


def test_the_generated_model_runs_and_has_ten_times_the_weights(tmp_path):
    matrices = [spec.shape for spec in tensor_specs(read_config(TEN_TIMES)) if spec.role != "array"]
    assert sum(rows * columns for rows, columns in matrices) / 134_479_872 == pytest.approx(
        10, 1e-3
    )
    quantize_model(generated_checkpoint(SMALL), tmp_path / "m.piq", fast=True)
    model = load(tmp_path / "m.piq")
    assert model.tensors["head"].dequantize().std() == pytest.approx(0.02, 0.05)
    assert len(model.run("abcd", 1).prompt_tokens) == 2


def test_chosen_rows_are_timed_on_a_relative_path(monkeypatch):
    folder = generated_checkpoint(SMALL)
    monkeypatch.chdir(folder.parent)
    result = bench("commands", "--model", folder.name, "--row", "load", "--row", "help", "--json")
    found = {(f["name"], f["model"], f["unit"]): f for f in json.loads(result.stdout)["figures"]}
    assert len(found) == 6 and found["help", "", "s"]["goal"] == "under 0.2"
    assert 0 < found["load", folder.name, "CPU s"]["value"] < found["help", "", "CPU s"]["value"]
    assert 5 < found["help", "", "MB"]["value"] < found["load", folder.name, "MB"]["value"]


def test_a_long_row_runs_only_if_named_and_a_failure_costs_no_other(monkeypatch):
    rows = [Row("bad", "formats --absent"), Row("long", "len(MODEL)", 1000, setup="")]
    monkeypatch.setattr(commands, "ROWS", rows)
    model = generated_checkpoint(SMALL)
    text = commands.markdown(figures(model))
    assert "| long | `len(MODEL)` | left out |" in text
    assert "| bad | `formats --absent` | failed |" in text
    assert "--absent" in text.partition("bad failed: ")[2]
    assert [figure.unit for figure in figures(model, rows=["long"])] == ["s", "CPU s", "MB"]


def test_a_row_that_built_something_is_timed_again(monkeypatch, tmp_path):
    model = generated_checkpoint(SMALL)
    monkeypatch.setenv("PIQ_HW_CACHE", str(tmp_path))
    work = "cached_build('a', [], lambda _: held.append(b'x' * 200_000_000))"
    setup = "from piq_hw.toolchain.builds import cached_build; held = []"
    rows = [Row("warm", work, setup=setup), Row("cold", work, setup=setup, cold=True)]
    monkeypatch.setattr(commands, "ROWS", rows)
    peaks = {figure.name: figure.value for figure in figures(model) if figure.unit == "MB"}
    assert peaks["warm"] < 200 < peaks["cold"]


def test_the_table_has_a_column_for_each_model():
    timed = [
        Figure("inspect", value, "", model=model)
        for model, values in (("a/b", (0.1, 9.96, 1234.5)), ("c", (0.0123, 3, 40)))
        for value in values
    ]
    assert commands.markdown(timed).split("\n") == [
        "| row | runs | b | c |",
        "|---|---|---|---|",
        "| inspect | `inspect m.piq` | 0.10 / 10 / 1,234 | 0.012 / 3.0 / 40 |",
    ]


def test_refusals():
    assert "Did you mean first-token" in bench("commands", "--row", "first-tokn").stderr
    assert "one --model" in bench("estimate", "--model", "a", "--model", "b").stderr


@pytest.mark.slow
def test_memory_follows_the_largest_tensor_and_not_the_depth():
    wide = SMALL | {"hidden_size": 1024, "intermediate_size": 2048, "num_attention_heads": 16}
    shallow, deep = (generated_checkpoint(wide | {"num_hidden_layers": n}) for n in (2, 12))
    added_megabytes = 10 * 1024 * (4 * 1024 + 3 * 2048) * 3 / 8 / 1e6
    rows = ["quantize-fast", "inspect", "export", "weights", "firmware-cpu", "simulate-rtl"]
    found = figures(shallow, deep, rows=rows)
    for folder in (shallow, deep):
        shutil.rmtree(folder)
    for row in rows:
        before, after = (f.value for f in found if f.name == row and f.unit == "MB")
        assert after - before < added_megabytes / 2, row


def test_every_command_that_needs_no_board_has_a_row():
    lines = [row.work.split() for row in ROWS if row.setup is None and row.name != "help"]
    assert {words[0] for words in lines} == set(cli.list_commands(None)) - {"bench", "board"}
    for name, *arguments in lines:
        cli.get_command(None, name).make_context(name, arguments)
