import json

import pytest
from gguf import GGUFReader, TokenType

from piq_hw import InputError, export_model
from piq_hw.checkpoints.opening import open_checkpoint
from tests.export.made import (
    LLAMA,
    TEXTS,
    byte_level_tokenizer,
    compiled,
    tokenizers_by_kind,
    write_model,
)

SMALL = LLAMA | {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}


def export(folder, files, config=SMALL):
    result = export_model(write_model(folder / "m.piq", config, files=files), folder / "m.gguf")
    fields = GGUFReader(result.output).fields
    return result, {key.rpartition(".")[2]: field.contents() for key, field in fields.items()}


@pytest.mark.parametrize("kind", ["gpt-2", "smollm", "qwen2", "llama-bpe", "scored"])
def test_a_tokenizer_survives_the_way_out_and_back(tmp_path, kind):
    original = tokenizers_by_kind(tmp_path)[kind]
    result, fields = export(tmp_path, {"tokenizer.json": original})
    assert not result.warnings
    assert "json" not in fields
    assert fields.get("pre", "scored") == kind
    assert fields["add_bos_token"] == (kind in ("llama-bpe", "scored"))
    ours, read = compiled(original), compiled(open_checkpoint(result.output).tokenizer())
    for text in TEXTS:
        tokens = list(ours.encode(text).ids)
        assert list(read.encode(text).ids) == tokens
        assert read.decode(tokens) == ours.decode(tokens)


def test_token_types_and_spare_rows(tmp_path):
    _, fields = export(tmp_path, {"tokenizer.json": byte_level_tokenizer()})
    assert len(set(fields["tokens"])) == 300
    kinds = [TokenType(kind).name for kind in fields["token_type"][259:264]]
    assert kinds == ["NORMAL", "CONTROL", "CONTROL", "USER_DEFINED", "UNUSED"]


@pytest.mark.parametrize("own_file", [True, False])
def test_a_chat_model_keeps_its_template_and_stop_tokens(tmp_path, own_file):
    settings = {"eos_token": {"content": "<|end|>"}, "chat_template": "old"}
    files = {"tokenizer.json": byte_level_tokenizer()}
    files |= {"tokenizer_config.json": json.dumps(settings).encode()}
    files |= {"chat_template.jinja": b"new"} if own_file else {}
    result, fields = export(tmp_path, files, SMALL | {"eos_token_id": [262, 261]})
    assert (fields["eos_token_id"], fields["eot_token_id"]) == (261, 262)
    checkpoint = open_checkpoint(result.output)
    assert checkpoint.architecture.stop_tokens == (261, 262)
    assert checkpoint.files() == {"chat_template.jinja": b"new" if own_file else b"old"}


@pytest.mark.parametrize(
    ("tokenizer", "model", "warning"),
    [
        (byte_level_tokenizer(normalizer={"type": "Lowercase"}), "gpt2", "other tokens"),
        (byte_level_tokenizer(ignore_merges=True), "gpt2", "other tokens"),
        (b'{"model": {"type": "Unigram", "vocab": [["a", 0.0]]}}', "none", "only on token ids"),
        (None, "none", "has no tokenizer"),
    ],
    ids=["normalizer", "whole words", "unigram", "none"],
)
def test_a_tokenizer_that_llama_cpp_lacks_is_named_and_kept(tmp_path, tokenizer, model, warning):
    result, fields = export(tmp_path, {"tokenizer.json": tokenizer} if tokenizer else {})
    assert fields["model"] == model
    assert warning in result.warnings[0]
    assert open_checkpoint(result.output).tokenizer() == tokenizer


def test_a_tokenizer_too_large_for_the_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="only 200 tokens"):
        export(tmp_path, {"tokenizer.json": byte_level_tokenizer()}, SMALL | {"vocab_size": 200})


def test_settings_may_give_an_infinite_length(tmp_path):
    settings = b'{"model_max_length": Infinity, "chat_template": "hello"}'
    files = {"tokenizer.json": byte_level_tokenizer(), "tokenizer_config.json": settings}
    assert export(tmp_path, files)[1]["chat_template"] == "hello"
    with pytest.raises(InputError, match="not valid"):
        export(tmp_path, files | {"tokenizer_config.json": rb'{"chat_template": "\ud800"}'})
