import hashlib
import json

import numpy as np
import pytest

from piq_hw import InputError, load, quantize_model
from piq_hw.inference.decoder import TransformerDecoder, reference_transformer
from piq_hw.reference.sampling import Sampling, sample
from tests.inference.models import CONFIGS, quantized, random_checkpoint
from tests.samples import gaussian, public_data

CONFIG = CONFIGS["qwen2"]


@pytest.fixture
def model(tmp_path):
    return quantized(random_checkpoint(tmp_path, CONFIG))


@pytest.mark.parametrize("cache", ["float32", "int8"])
@pytest.mark.parametrize("sampling", [{}, {"temperature": 2, "top_k": 99, "top_p": 0.9, "seed": 7}])
def test_tokens_and_hash_follow_from_each_step_s_logits(model, sampling, cache):
    pieces = []
    result = model.run("ab a", 9, cache=cache, ignore_stop=True, on_text=pieces.append, **sampling)
    decoder = TransformerDecoder(reference_transformer(model.file), 20, cache)
    logits = decoder.feed(np.array(result.prompt_tokens + result.tokens[:-1]), 9)
    assert result.logits_sha256 == hashlib.sha256(logits.astype("<f4").tobytes()).hexdigest()
    assert result.tokens == [sample(row, Sampling(**sampling), n) for n, row in enumerate(logits)]
    assert result.text == "".join(pieces) == model.generate("ab a", 9, cache=cache, **sampling)
    assert (result.stop_reason, result.context) == ("max_tokens", len(result.prompt_tokens) + 9)


def test_it_stops_at_the_end_of_the_text(tmp_path, model):
    tokens = model.run([5], 6, temperature=1).tokens
    config = {"generation_config.json": json.dumps({"eos_token_id": [tokens[2]]}).encode()}
    other = random_checkpoint(tmp_path / "other", CONFIG | {"eos_token_id": tokens[2]})
    for stopping in (quantized(tmp_path, files=config), quantized(other)):
        result = stopping.run([5], 6, temperature=1)
        assert (result.tokens, result.stop_reason) == (tokens[:3], "stop_token")
        assert stopping.run([5], 6, temperature=1, ignore_stop=True).tokens == tokens
    assert result.text == model.generate([5], 2, temperature=1)


def test_it_stops_when_the_context_is_full(model):
    result = model.run([5, 6], 10, context=5)
    assert (result.tokens, result.stop_reason) == (model.run([5, 6], 3).tokens, "context")
    at_the_limit = model.run([5] * 599, 10**9)
    assert (len(at_the_limit.tokens), at_the_limit.tokens_per_second) == (1, None)


def test_an_empty_prompt_is_the_start_token(tmp_path, model):
    assert model.run("", 1).prompt_tokens == model.run([], 1).prompt_tokens == [1]
    without = quantized(random_checkpoint(tmp_path / "other", CONFIG | {"bos_token_id": None}))
    with pytest.raises(InputError, match="no start token"):
        without.run([])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": [5] * 4, "context": 4}, "no room.*raise --context"),
        ({"prompt": [5] * 700}, "700 tokens.*context of 600. Shorten it.$"),
        ({"prompt": [264]}, "0 to 263"),
        ({"prompt": [1.5]}, "integers"),
        ({"context": 601}, "1 to 600"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"threads": 0}, "threads"),
        ({"cache": "int4"}, "Did you mean int8"),
        ({"backend": "refrence"}, "Did you mean reference"),
    ],
)
def test_bad_options_are_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        model.run(**options)


@pytest.mark.filterwarnings("error")
def test_models_that_cannot_generate_are_refused(tmp_path, model):
    with pytest.raises(InputError, match="no tokenizer"):
        quantized(tmp_path, files={}).generate("a")

    def overflow(name, weights):
        if name == "layers.0.attention_norm":
            weights[:] = 3e38

    with pytest.raises(InputError, match="not finite"):
        quantized(tmp_path, edit=overflow).generate("a")
    np.save(tmp_path / "w.npy", gaussian(4, 8))
    quantize_model(tmp_path / "w.npy", tmp_path / "w.piq")
    with pytest.raises(InputError, match="bare matrices"):
        load(tmp_path / "w.piq").generate("a")


def test_stories260k_tells_its_story(tmp_path):
    quantize_model(public_data("stories260K.bin"), tmp_path / "s.piq", "piq8", head_format="piq8")
    text = load(tmp_path / "s.piq").generate("Once upon a time", max_tokens=24)
    assert text.startswith(", there was a little girl named Lily. She loved to play outside in the")
