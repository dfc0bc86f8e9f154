"""The real harness, on local tasks."""

import json
import math

import pytest
from click.testing import CliRunner

import piq_hw
from piq_hw.cli import cli

pytestmark = pytest.mark.slow

PROMPTS = ["hg", "cde", "fff", "cd"]


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")


def task(folder, name, rows, metrics, **fields):
    data, path = folder / f"{name}.jsonl", folder / f"{name}.yaml"
    data.write_text("\n".join(map(json.dumps, rows)))
    described = {
        "task": name,
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(data)}},
        "test_split": "test",
        "doc_to_text": "{{prompt}}",
        "doc_to_target": "answer",
        "target_delimiter": "",
        "metric_list": [{"metric": metric} for metric in metrics],
    }
    path.write_text(json.dumps(described | fields))
    return path


def run(model, *arguments):
    return CliRunner().invoke(cli, ["tasks", str(model.file.path), *map(str, arguments)])


def scores(model, *arguments):
    result = run(model, *arguments, "--json")
    assert result.exit_code == 0, result.output
    return {(s["task"], s["metric"]): s["value"] for s in json.loads(result.stdout)["scores"]}


def test_each_kind_of_request(model, oracle, tmp_path):
    choices, text = ["x", "y", "z"], "cdefgh" * 7
    best = [max(range(3), key=lambda n: oracle.ending(p, choices[n])) for p in PROMPTS]
    greedy = [oracle.codec.decode(oracle.greedy(oracle.codec.encode(p), 6)) for p in PROMPTS]
    end = greedy[0][3]

    def rows(answers):
        return [{"prompt": p, "answer": a} for p, a in zip(PROMPTS, answers, strict=True)]

    files = [
        task(tmp_path, "ending", rows("wxyz"), ["perplexity"], output_type="loglikelihood"),
        task(
            tmp_path,
            "choice",
            rows([*best[:3], (best[3] + 1) % 3]),
            ["acc"],
            output_type="multiple_choice",
            doc_to_choice=choices,
        ),
        task(
            tmp_path,
            "rolling",
            [{"prompt": "", "answer": text}],
            ["bits_per_byte"],
            output_type="loglikelihood_rolling",
        ),
        task(
            tmp_path,
            "generated",
            rows([*(each.partition(end)[0] for each in greedy[:3]), "wrong"]),
            ["exact_match"],
            output_type="generate_until",
            generation_kwargs={"until": [end], "max_gen_toks": 6},
        ),
    ]
    tokens = oracle.codec.encode(text)
    rolling = oracle.last(tokens[:33], 32) + oracle.last(tokens[-33:], len(tokens) - 33)
    mean = sum(map(oracle.ending, PROMPTS, "wxyz")) / 4
    assert scores(model, *files, "--context", 32) == pytest.approx(
        {
            ("ending", "perplexity"): math.exp(-mean),
            ("choice", "acc"): 0.75,
            ("rolling", "bits_per_byte"): -rolling / math.log(2) / len(text),
            ("generated", "exact_match"): 0.75,
        },
        rel=1e-5,
    )
    table = run(model, files[1], "--limit", 2, "--context", 2)
    assert "choice" in table.stdout and "6 prompts lost their start" in table.stderr


def test_chat_uses_the_model_s_template(model, oracle, tmp_path):
    rows = [{"prompt": "cd", "answer": "y"}]
    path = task(tmp_path, "chat", rows, ["perplexity"], output_type="loglikelihood")
    expected = oracle.last(oracle.codec.encode("<s>cd</s>xy", special=True)[1:], 1)
    assert scores(model, path, "--chat") == {
        ("chat", "perplexity"): pytest.approx(math.exp(-expected), rel=1e-5)
    }


@pytest.mark.parametrize("chat", [False, True])
def test_shots_are_those_of_the_harness_s_own_entry(model, tmp_path, chat):
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    rows = [{"prompt": p, "answer": a} for p, a in zip(PROMPTS, "wxyz", strict=True)]
    path = task(tmp_path, "t", rows, ["perplexity"], output_type="loglikelihood")
    theirs = simple_evaluate(
        piq_hw.HarnessModel(model, chat=chat),
        tasks=[str(path)],
        task_manager=TaskManager(include_defaults=False),
        num_fewshot=2,
        apply_chat_template=chat,
    )
    [ours] = piq_hw.score_tasks(model, [path], shots=2, chat=chat).scores
    assert (ours.value, ours.shots) == (theirs["results"]["t"]["perplexity,none"], 2)


def test_refusals_take_a_line_or_two(model, tmp_path):
    rows, options = [{"prompt": "c", "answer": "d"}], {"until": ["x"], "num_beams": 4}
    beams = task(tmp_path, "beams", rows, ["exact_match"], generation_kwargs=options)
    lost = task(tmp_path, "lost", rows, ["exact_match"])
    lost.with_suffix(".jsonl").unlink()
    for name, message in (
        (beams, "sets num_beams"),
        (lost, "lost.jsonl"),
        (tmp_path / "absent.yaml", "does not exist"),
        ("gsm8kk", "Did you mean gsm8k"),
    ):
        result = run(model, name)
        error = result.stderr.rpartition("Error: ")[2] if result.exit_code == 1 else ""
        assert message in error and error.count("\n") <= 2
