import json

import numpy as np
import pytest

from piq_hw import InputError
from piq_hw.inference.text import TextCodec, TextStream
from tests.inference.models import tokenizer_json


@pytest.fixture
def codec(tmp_path):
    return TextCodec(tokenizer_json(tmp_path))


def streamed(codec, prompt, tokens):
    stream = TextStream(codec, prompt)
    return [*map(stream.add, tokens), stream.rest()]


def test_control_tokens_are_text_unless_asked_for(codec):
    assert codec.encode("") == codec.prefix == [1]
    assert 2 in codec.encode("a</s>", special=True)
    assert codec.decode(codec.encode("a</s>")) == "a</s>"


def test_a_tokenizer_s_own_truncation_is_ignored(tmp_path, codec):
    limit = {"direction": "Right", "max_length": 3, "strategy": "LongestFirst", "stride": 0}
    described = json.loads(tokenizer_json(tmp_path)) | {"truncation": limit}
    assert TextCodec(json.dumps(described).encode()).encode("b" * 9) == codec.encode("b" * 9)


def test_streamed_text_is_the_whole_text_in_whole_characters(codec):
    rng = np.random.default_rng(0)
    for _ in range(200):
        prompt, rest = ("".join(rng.choice(list("ab  é猫🙂\n"), rng.integers(8))) for _ in "12")
        given, whole = codec.encode(prompt), codec.encode(prompt + rest)
        if whole[: len(given)] == given:
            assert "".join(streamed(codec, given, whole[len(given) :])) == rest


def test_broken_characters_are_marked_and_spoil_nothing_already_given(codec):
    e_acute, stray, letter = [3 + 0xC3, 3 + 0xA9], 3 + 0xE7, 260
    pieces = streamed(codec, [1], [*e_acute, stray, letter, stray])
    assert pieces == ["", "é", "", "\ufffda", "", "\ufffd"]


def test_refusals(codec):
    with pytest.raises(InputError, match=r"tokenizer\.json is not valid"):
        TextCodec(b'{"model": 1}')
    with pytest.raises(InputError, match="no UTF-8"):
        codec.encode("a\udcff")
