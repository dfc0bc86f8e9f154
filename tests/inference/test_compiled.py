"""The C runtime's forward pass and sampling, against the reference."""

import struct

import numpy as np
import pytest

import piq_hw
from piq_hw import InputError
from piq_hw.formats.catalogue import list_formats
from piq_hw.inference.backends import open_decoder
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.reference.sampling import Sampling, sample
from tests.inference.models import CONFIGS, VOCABULARY, quantized, random_checkpoint, random_tokens
from tests.runtime.backends import EVERY_KERNEL
from tests.samples import public_data

WIDE_HEADS = CONFIGS["llama"] | {
    "hidden_size": 200,
    "num_attention_heads": 5,
    "num_key_value_heads": 1,
}
BACKENDS = ["native", "scalar", "neon", "wasm"]


def logits_of(model, backend, pieces, cache="float32", threads=None):
    """Of every position, fed in pieces of these lengths."""
    tokens = random_tokens(sum(pieces))
    decoder = open_decoder(backend, model.file, DecoderSettings(len(tokens), cache, threads))
    parts = np.split(tokens, np.cumsum(pieces)[:-1])
    return np.concatenate([decoder.feed(part, len(part)) for part in parts]).tobytes()


@pytest.mark.parametrize("cache", ["float32", "int8", "lloyd4", "piq3"])
@pytest.mark.parametrize("config", [*CONFIGS.values(), WIDE_HEADS], ids=[*CONFIGS, "wide heads"])
def test_each_family_on_each_kernel_batched_or_not(tmp_path, config, cache):
    model = quantized(random_checkpoint(tmp_path, config), "piq3")
    expected = logits_of(model, "reference", [90], cache)
    for backend in EVERY_KERNEL:
        assert logits_of(model, backend, [70, 1, 1, 3, 15], cache, threads=3) == expected, backend
    assert logits_of(model, "native", [1] * 90, cache, threads=1) == expected


@pytest.mark.parametrize("format", list_formats(), ids=lambda format: format.name)
def test_each_format_on_each_kernel(tmp_path, format):
    model = quantized(
        random_checkpoint(tmp_path, CONFIGS["llama"]), format, gain=False, hadamard=False
    )
    expected = logits_of(model, "reference", [10])
    for backend in EVERY_KERNEL:
        assert logits_of(model, backend, [9, 1]) == expected, backend


def test_gates_beyond_the_exponentials_range(tmp_path):
    def enlarge(name, weights):
        if name.endswith(".gate"):
            weights *= 300

    model = quantized(random_checkpoint(tmp_path, CONFIGS["llama"]), edit=enlarge)
    expected = logits_of(model, "reference", [10])
    for backend in EVERY_KERNEL:
        assert logits_of(model, backend, [10]) == expected, backend


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return quantized(random_checkpoint(tmp_path_factory.mktemp("model"), CONFIGS["llama"]))


def test_a_refused_feed_changes_nothing(model):
    decoder, tokens = open_decoder("native", model.file, DecoderSettings(8)), random_tokens(8)
    expected = decoder.feed(tokens)
    decoder.reset()
    decoder.feed(tokens[:5])
    for bad, cause in (
        (random_tokens(4), "context"),
        (random_tokens(99), "context"),
        ([VOCABULARY], "vocabulary"),
        ([1 << 32], "vocabulary"),
        ([-1], "vocabulary"),
    ):
        with pytest.raises(InputError, match=cause):
            decoder.feed(np.array(bad))
    assert np.array_equal(decoder.feed(tokens[5:]), expected)


@pytest.mark.parametrize("backend", BACKENDS)
def test_sampling_picks_the_references_token(model, backend):
    machine = (decoder := open_decoder(backend, model.file, DecoderSettings(1)))._machine
    logits, options = machine.allocate(4 * VOCABULARY), machine.allocate(16)
    random = np.random.default_rng(0)
    for index in range(300):
        # Rounding makes ties at the limits.
        values = (
            (random.normal(size=VOCABULARY) * random.choice([1, 9]))
            .round(index % 3)
            .astype(np.float32)
        )
        choices = (
            [0, 1e-40, 0.3, 1, 1e6],
            [0, 1, 5, 40, 999],
            [1, 0.9, 0.5, 1e-9],
            [0, 7, 2**32 - 1],
        )
        sampling = Sampling(*(choice[random.integers(len(choice))] for choice in choices))
        logits.data[:] = values.view(np.uint8)
        options.data.data[:] = struct.pack("<fIfI", *vars(sampling).values())
        token = machine.call("sample", output=logits.address, input=options.address, count=index)
        assert token == sample(values, sampling, index), sampling
    del decoder


def assert_one_hash(path, prompt, tokens):
    model = piq_hw.load(path)
    runs = [model.run(prompt, tokens, backend=backend) for backend in ("reference", *BACKENDS)]
    runs += [model.run(prompt, tokens, threads=threads) for threads in (1, 3)]
    assert len({run.logits_sha256 for run in runs}) == 1


@pytest.mark.parametrize("format", ["piq3", "ternary5"])
def test_stories260k_has_one_hash(tmp_path, format):
    piq_hw.quantize_model(
        public_data("stories260K.bin"), tmp_path / "m.piq", format=format, fast=True
    )
    assert_one_hash(tmp_path / "m.piq", "Once upon a time", 40)


@pytest.mark.slow
@pytest.mark.parametrize("format", ["piq3", "piq2", "ternary", "nf4"])
@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M", "openai-community/gpt2"])
def test_a_real_model_has_one_hash(tmp_path, name, format):
    piq_hw.quantize_model(name, tmp_path / "m.piq", format=format, fast=True)
    assert_one_hash(tmp_path / "m.piq", "The capital of France is", 3)
