"""Whole models, from pages that are read again for every token."""

import numpy as np
import pytest

import piq_hw
from piq_hw import InputError
from piq_hw.errors import ToolError
from piq_hw.formats.catalogue import list_formats
from piq_hw.inference.backends import open_decoder
from piq_hw.inference.decoder import DecoderSettings
from tests.inference.models import CONFIGS, VOCABULARY, quantized, random_checkpoint, random_tokens
from tests.inference.test_compiled import WIDE_HEADS, logits_of
from tests.samples import public_data


def assert_same_logits(model, pieces, cache="float32"):
    expected = logits_of(model, "reference", [sum(pieces)], cache)
    assert logits_of(model, "micropython", pieces, cache) == expected


@pytest.mark.parametrize("cache", ["float32", "int8"])
@pytest.mark.parametrize("config", [*CONFIGS.values(), WIDE_HEADS], ids=[*CONFIGS, "wide heads"])
def test_each_family_batched_or_not(tmp_path, config, cache):
    # The widest has more scores than the exponential takes at a time.
    count = 70 if config is WIDE_HEADS else 20
    model, tokens = quantized(random_checkpoint(tmp_path, config), "piq3"), random_tokens(count)
    expected = open_decoder("reference", model.file, DecoderSettings(count, cache)).feed(tokens, 3)
    decoder = open_decoder("micropython", model.file, DecoderSettings(count, cache))
    decoder.feed(tokens[:2])
    decoder.reset()
    assert decoder.feed(tokens, 3).tobytes() == expected.tobytes()


@pytest.mark.parametrize("word_size", ["rv32"], indirect=True)
@pytest.mark.parametrize(
    ("family", "cache"), [("qwen3", "int8"), ("gpt2", "float32"), ("bitnet", "float32")]
)
def test_families_with_32_bit_words(tmp_path, word_size, family, cache):
    assert_same_logits(quantized(random_checkpoint(tmp_path, CONFIGS[family]), "piq3"), [3], cache)


@pytest.mark.parametrize("format", list_formats(), ids=lambda format: format.name)
def test_each_format(tmp_path, format):
    config = CONFIGS["llama"] | {"hidden_size": 296, "intermediate_size": 8, "num_hidden_layers": 1}
    model = quantized(random_checkpoint(tmp_path, config), format, gain=False, hadamard=False)
    assert_same_logits(model, [3])


@pytest.mark.parametrize("factor", [1e-9, 1e6])
def test_matrices_with_an_exponent(tmp_path, factor):
    def scale(name, weights):
        if name.endswith(("embedding", ".gate")):
            weights *= factor

    model = quantized(random_checkpoint(tmp_path, CONFIGS["llama"]), "piq3", edit=scale)
    assert model.tensors["embedding"].exponent
    assert_same_logits(model, [3])


def test_an_overflow_is_refused(tmp_path):
    def enlarge(name, weights):
        if name.endswith((".gate", ".up")):
            weights *= 1e25

    model = quantized(random_checkpoint(tmp_path, CONFIGS["llama"]), edit=enlarge)
    with pytest.raises(InputError, match="overflows float32"):
        model.run("a", 1, backend="micropython")


def test_a_refused_feed_changes_nothing(tmp_path):
    model, tokens = quantized(random_checkpoint(tmp_path, CONFIGS["llama"])), random_tokens(8)
    decoder = open_decoder("micropython", model.file, DecoderSettings(8))
    expected = decoder.feed(tokens)
    decoder.reset()
    decoder.feed(tokens[:5])
    for bad, cause in (([0] * 4, "context"), ([VOCABULARY], "vocabulary"), ([-1], "vocabulary")):
        with pytest.raises(InputError, match=cause):
            decoder.feed(np.array(bad))
    assert np.array_equal(decoder.feed(tokens[5:]), expected)


def test_an_interpreter_that_fails_is_reported(tmp_path, monkeypatch):
    (tmp_path / "micropython").write_text("#!/bin/sh\necho 'SyntaxError: no viper'; exit 1\n")
    (tmp_path / "micropython").chmod(0o755)
    tensor = piq_hw.quantize(np.ones((1, 1)), "piq3")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with pytest.raises(ToolError, match="MicroPython stopped: SyntaxError: no viper"):
        tensor.matvec([1], "micropython")


def assert_one_hash(source, path, format, prompt, tokens):
    piq_hw.quantize_model(source, path, format=format, fast=True)
    model = piq_hw.load(path)
    ours, theirs = (model.run(prompt, tokens, backend=b) for b in ("micropython", "reference"))
    assert ours.logits_sha256 == theirs.logits_sha256


def test_stories260k_has_the_references_hash(tmp_path):
    source = public_data("stories260K.bin")
    assert_one_hash(source, tmp_path / "m.piq", "piq3", "Once upon a time", 40)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M", "openai-community/gpt2"])
def test_a_real_model_has_the_references_hash(tmp_path, name):
    assert_one_hash(name, tmp_path / "m.piq", "piq2", "The capital of France is", 3)
