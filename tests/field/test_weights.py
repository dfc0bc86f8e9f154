"""Odd weights and checkpoints, through every command that meets them."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from piq_hw import load
from piq_hw.inference.c_tokenizer.tables import tokenizer_tables
from tests.field.users import CONFIG, figures, refusal
from tests.inference.models import CONFIGS, VOCABULARY, random_checkpoint

WEIGHTS = "tiny/model.safetensors"
UP, DOWN = (f"layers.0.mlp.{name}_proj.weight" for name in ("up", "down"))
SCORE = "--text text.txt --chunks 1"
READERS = (
    "inspect tiny",
    "quantize tiny --fast -o new.piq",
    "quantize tiny --calibrate text.txt -o new.piq",
    f"eval tiny.piq --against tiny {SCORE}",
    "train tiny.piq --against tiny --text text.txt -o new.piq",
)


def scale(**factors):
    def change():
        tensors = load_file(WEIGHTS)
        for part, factor in factors.items():
            tensors |= {name: factor * t for name, t in tensors.items() if part in name}
        save_file(tensors, WEIGHTS)

    return change


def reshape(config):
    return lambda: random_checkpoint(Path("tiny"), config)


ODD = {
    "a matrix of zeros": scale(up_proj=np.float32(0)),
    "dead channels": scale(layernorm=np.float32(np.arange(24) % 2)),
    "1e-9 and 1e9": scale(up_proj=np.float32(1e-9), down_proj=np.float32(1e9)),
    "1e6 and 1e-6": scale(v_proj=np.float32(1e6), o_proj=np.float32(1e-6)),
    "float64": scale(weight=np.float64(1)),
    "one hidden channel": reshape(CONFIG | {"intermediate_size": 1}),
    "257 hidden channels": reshape(CONFIG | {"intermediate_size": 257}),
    "gpt2": reshape(CONFIGS["gpt2"] | {"n_layer": 1, "n_positions": 32}),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", ODD)
def test_odd_weights_keep_the_model_through_every_command(piq, case):
    ODD[case]()
    for method in ("--fast --portable", "--calibrate text.txt --calibration-tokens 512"):
        figures(piq(f"quantize tiny -f piq8 {method} -o m.piq --json"))
        assert figures(piq(f"eval m.piq --against tiny {SCORE} --json"))["kl"] < 0.01
    backends = ("native", "reference")
    runs = [figures(piq(f"run m.piq -p ab -n 2 --backend {name} --json")) for name in backends]
    assert runs[0]["logits_sha256"] == runs[1]["logits_sha256"]
    for line in (
        "inspect m.piq",
        "simulate m.piq --target icebreaker",
        "explore m.piq --target icebreaker --target esp32-p4 -o m.html",
        "export m.piq -o m.gguf",
        "inspect m.gguf",
        "weights m.piq --target kv260 -o weights.bin",
        "firmware m.piq --target rpi5 -o pi",
    ):
        assert figures(piq(f"{line} --json"))


@pytest.mark.slow
@pytest.mark.parametrize("case", ODD)
def test_odd_weights_in_the_verilog_and_in_training(piq, case):
    ODD[case]()
    assert figures(piq("simulate tiny --target icebreaker --rtl --json"))["mismatches"] == 0
    figures(piq("quantize tiny --fast -o m.piq --json"))
    trained = figures(
        piq("train m.piq --against tiny --text text.txt --tokens 512 -o t.piq --json")
    )
    assert trained["trained_kl"] < 1.2 * trained["kl_before"]


@pytest.mark.parametrize("line", [*READERS[:-1], pytest.param(READERS[-1], marks=pytest.mark.slow)])
def test_a_nan_is_refused_by_its_tensors_name(piq, line):
    tensors = load_file(WEIGHTS)
    tensors[DOWN][1, 2] = np.nan
    save_file(tensors, WEIGHTS)
    assert DOWN in refusal(piq, line)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.json", CONFIG | {"quantization_config": {"quant_method": "awq"}}, "AWQ"),
        ("config.json", CONFIG | {"model_type": "mamba"}, "unknown architecture 'mamba'"),
        ("config.json", CONFIG | {"rope_scaling": {"type": "yarn"}}, "rope scaling 'yarn'"),
        ("config.json", CONFIG | {"rope_scaling": {"type": "linear", "factor": 1e-320}}, "factor"),
        ("config.json", {}, "names no model_type"),
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("model.safetensors", b"\x80\x04\x95\x10pickled", "pickle"),
        ("model.safetensors", b"\n<!DOCTYPE html>\n<html>", "web page"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_run_is_named_by_every_command(piq, name, content, cause):
    saved = content if isinstance(content, bytes) else json.dumps(content).encode()
    Path("tiny", name).write_bytes(saved)
    for line in (*READERS, "simulate tiny --target kv260", "explore tiny"):
        assert cause in refusal(piq, line)


def edit_tokenizer(change):
    path = Path("tiny/tokenizer.json")
    described = json.loads(path.read_bytes())
    change(described)
    path.write_text(json.dumps(described))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda it: it.update(normalizer=3), "tokenizer.json is not valid"),
        (lambda it: it["model"]["vocab"].update(c=VOCABULARY), f"only {VOCABULARY} tokens"),
    ],
    ids=["damaged", "too many tokens"],
)
def test_a_tokenizer_that_could_not_serve_is_refused_before_any_work(piq, change, cause):
    edit_tokenizer(change)
    for line in ("quantize tiny --fast -o new.piq", "explore tiny"):
        assert cause in refusal(piq, line)
    assert figures(piq("quantize tiny --fast --tokenizer tiny/pieces.bin -o new.piq --json"))


def test_a_padding_token_that_the_model_lacks_bars_nothing(piq):
    padding = {"id": VOCABULARY, "content": "<pad>"}
    edit_tokenizer(lambda it: it["added_tokens"].append(it["added_tokens"][0] | padding))
    figures(piq("quantize tiny --nearest -o m.piq --json"))
    figures(piq("firmware m.piq --target rpi5 -o pi --json"))
    padded, plain = (load(name).files["tokenizer.json"] for name in ("m.piq", "tiny.piq"))
    assert tokenizer_tables(padded, VOCABULARY) == tokenizer_tables(plain, VOCABULARY)


def test_an_index_names_the_model_and_one_shard_does_not(piq, caplog):
    tensors = load_file(WEIGHTS)
    Path(WEIGHTS).unlink()
    shards = {name: f"{number % 2}.safetensors" for number, name in enumerate(tensors)}
    for shard in set(shards.values()):
        save_file(
            {name: tensors[name] for name in shards if shards[name] == shard}, f"tiny/{shard}"
        )
    index = Path("tiny/model.safetensors.index.json")
    index.write_text(json.dumps({"weight_map": shards}, indent=1), "utf-8-sig", newline="\r\n")
    figures(piq(f"quantize {index} --nearest -o m.piq --json"))
    assert Path("m.piq").read_bytes() == Path("tiny.piq").read_bytes()
    assert figures(piq("quantize tiny/0.safetensors -o m.piq --json"))["family"] is None
    assert "name its folder" in caplog.text
