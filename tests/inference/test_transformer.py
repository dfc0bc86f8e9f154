from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from piq_hw import InputError
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.evaluation.scoring import float_transformer
from piq_hw.inference.arithmetic import FLOAT
from piq_hw.inference.cache import KeyValueCache
from piq_hw.inference.decoder import TransformerDecoder, reference_transformer
from tests.checkpoints import float_model
from tests.inference.by_the_manual import Device
from tests.inference.models import CONFIGS, quantized, random_checkpoint, random_tokens
from tests.samples import relative_error


@pytest.mark.parametrize(
    ("family", "cache", "options"),
    [
        ("llama", "float32", {"format": "piq3"}),
        ("llama", "int8", {"format": "piq2-mid", "gain": False}),
        ("qwen2", "float32", {"hadamard": False}),
        ("qwen3", "int8", {"format": "piq6"}),
        ("bitnet", "float32", {"gain": False, "hadamard": False}),
        ("gpt2", "float32", {"format": "piq4"}),
    ],
)
def test_the_manual_gives_every_bit(tmp_path, family, cache, options):
    model = quantized(random_checkpoint(tmp_path, CONFIGS[family]), **options)
    tokens, device = random_tokens(11), Device(model.file.path, cache)
    expected = np.float32([device.logits(token) for token in tokens])
    found = TransformerDecoder(reference_transformer(model.file), 11, cache).feed(tokens, 11)
    assert found.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("family", "cache"), [*product(["qwen3", "gpt2"], ["float32", "int8"]), ("qwen3", "lloyd4")]
)
def test_batching_changes_no_bit(tmp_path, family, cache):
    file = quantized(random_checkpoint(tmp_path, CONFIGS[family])).file
    model, tokens = reference_transformer(file), random_tokens(2, 530)
    whole = model.head(model.body(tokens, KeyValueCache(model.architecture, 530, 2, cache)))[1]
    decoder = TransformerDecoder(reference_transformer(file, threads=2), 530, cache)
    parts = [decoder.feed(part, len(part)) for part in np.split(tokens[1], [1, 2, 150, 151, 529])]
    assert np.concatenate(parts).tobytes() == whole.tobytes()
    for outputs in (1, 100):
        decoder.reset()
        assert decoder.feed(tokens[1], outputs).tobytes() == whole[-outputs:].tobytes()


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_the_float_pass_is_the_plain_one(tmp_path, family):
    checkpoint = open_checkpoint(random_checkpoint(tmp_path, CONFIGS[family]))
    model, tokens = float_transformer(checkpoint), random_tokens(2, 140)
    expected = np.array([float_model.logits(checkpoint, row) for row in tokens])
    found = model.head(model.body(tokens))
    assert found.dtype == np.float32
    assert relative_error(found, expected) < 1e-5
    cache = KeyValueCache(model.architecture, 140, batch=2)
    steps = [model.head(model.body(part, cache)) for part in np.split(tokens, [138, 139], axis=1)]
    assert relative_error(np.concatenate(steps, axis=1), expected) < 1e-5


@pytest.mark.parametrize("family", CONFIGS)
def test_both_arithmetics_compute_the_same_model(tmp_path, family):
    device = reference_transformer(quantized(random_checkpoint(tmp_path, CONFIGS[family])).file)
    original, tokens = float_transformer(open_checkpoint(tmp_path)), random_tokens(1, 40)
    expected = original.head(original.body(tokens))
    for model in (device, replace(device, arithmetic=FLOAT)):
        assert relative_error(model.head(model.body(tokens)), expected) < 0.06


@pytest.mark.parametrize("family", CONFIGS)
def test_each_input_is_shown_before_its_matrices_are_fetched(tmp_path, family):
    checkpoint = open_checkpoint(random_checkpoint(tmp_path, CONFIGS[family]))
    model, events = float_transformer(checkpoint), []
    x = model.embed(random_tokens(1, 3))

    def fetch(name):
        events.append(name)
        return model.weights(name)

    watched = replace(model, weights=fetch, watch=lambda names, x: events.append(names))
    watched.head(watched.block(1, watched.block(0, x)))
    matrices = [spec for spec in checkpoint.specs if spec.role in ("block", "head")]
    inputs = dict.fromkeys(spec.input for spec in matrices)
    expected = [tuple(spec.name for spec in matrices if spec.input == each) for each in inputs]
    assert [event for event in events if isinstance(event, tuple)] == expected
    assert all(events.index(names) < events.index(names[0]) for names in expected)


def test_tokens_and_positions_out_of_range_are_refused(tmp_path):
    model = float_transformer(open_checkpoint(random_checkpoint(tmp_path, CONFIGS["gpt2"])))
    for token in (-1, 264):
        with pytest.raises(InputError, match="the model has 264"):
            model.embed(np.array([[token]]))
    with pytest.raises(InputError, match="600 positions"):
        model.embed(random_tokens(1, 2), start=599)
    with pytest.raises(InputError, match="do not fit"):
        model.body(random_tokens(1, 3), KeyValueCache(model.architecture, 2))
