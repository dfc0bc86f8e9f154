import sys

import numpy as np
import pytest
from click.testing import CliRunner

from piq_hw import InputError
from piq_hw.cli import cli
from piq_hw.formats.caches import CACHE_FORMATS
from piq_hw.inference.compiled import CompiledDecoder
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.reference.sampling import Sampling
from piq_hw.tasks.answers import Answerer
from tests.inference.models import random_tokens

LETTERS = "".join(np.random.default_rng(0).choice(list("cdefgh"), 200))
GREEDY = Sampling()


def close(value):
    return pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize("cache", CACHE_FORMATS)
def test_a_rewound_decoder_gives_the_bits_of_a_fresh_one(model, cache):
    decoder, tokens = (
        CompiledDecoder("native", model.file, DecoderSettings(40, cache)),
        random_tokens(40),
    )
    expected = decoder.feed(tokens[:25], 6)
    decoder.rewind(19)
    decoder.feed(tokens[:21])
    decoder.rewind(19)
    assert np.array_equal(decoder.feed(tokens[19:25], 6), expected)
    with pytest.raises(InputError):
        decoder.rewind(26)


def test_choices_run_their_prompt_once(model, oracle):
    answerer, prompt = Answerer(model.file), LETTERS[:100]
    for ending in ("x", "yz", "y", LETTERS[100:]):
        assert answerer.likelihood(prompt, ending)[0] == close(oracle.ending(prompt, ending))
    assert answerer.decoder.tokens_run == len(oracle.codec.encode(prompt)) + 2 + 1 + 100


@pytest.mark.parametrize(
    ("prompt", "ending", "scored"),
    [("xa", "b", 1), ("x ", "a", 1), ("x\n", "y", 2), ("", "xy", 3)],
)
def test_the_joint_belongs_to_the_ending(model, oracle, prompt, ending, scored):
    expected = oracle.last(oracle.codec.encode(prompt + ending), scored)
    assert Answerer(model.file).likelihood(prompt, ending)[0] == close(expected)


def test_greedy_means_every_token(model, oracle):
    best = oracle.codec.decode(oracle.greedy(oracle.codec.encode("cd"), 3))
    flags = [Answerer(model.file).likelihood("cd", text)[1] for text in (best, best[:2] + "!")]
    assert flags == [True, False]


def test_long_prompts_lose_their_start(model, oracle):
    answerer, tokens = Answerer(model.file, context=16), oracle.codec.encode(LETTERS)
    found, _ = answerer.likelihood(LETTERS[:-3], LETTERS[-3:])
    assert found == close(oracle.last(tokens[-17:], 3))
    for most, room, count in ((6, 10, 6), (99, 8, 8)):
        expected = oracle.codec.decode(oracle.greedy(tokens[-room:], count))
        assert answerer.continuation(LETTERS, [], most, GREEDY) == expected
    assert answerer.cut_prompts == 3
    with pytest.raises(InputError, match="Raise --context"):
        answerer.likelihood("x", LETTERS[:17])


def test_rolling_scores_each_token_once(model, oracle):
    answerer, tokens = Answerer(model.file, context=80), oracle.codec.encode(LETTERS)
    windows = ((tokens[:81], 80), (tokens[80:161], 80), (tokens[-81:], len(tokens) - 161))
    assert answerer.rolling_likelihood(LETTERS) == close(sum(oracle.last(*w) for w in windows))
    assert answerer.decoder.tokens_run <= 240
    assert answerer.rolling_likelihood("") == 0


def test_generation_ends_at_the_first_of_its_ends(model, oracle):
    prompt = oracle.codec.encode("cd")
    text, answerer = oracle.codec.decode(oracle.greedy(prompt, 12)), Answerer(model.file)
    assert len(text) == 12
    ends = ["", "never", text[8:], text[4:7]]
    first = min(text.index(end) for end in ends[2:])
    assert answerer.continuation("cd", ends, 50, GREEDY) == text[:first] != ""
    assert answerer.decoder.tokens_run == len(prompt) + first + 2


def test_control_tokens_end_generation(model, monkeypatch):
    def continuation(until):
        script = iter([3 + ord("x"), 1, 3 + ord("y"), 2, 3 + ord("z")])
        monkeypatch.setattr("piq_hw.tasks.answers.sample", lambda *_: next(script))
        return Answerer(model.file).continuation("cd", until, 5, GREEDY)

    assert [continuation([]), continuation(["<s>"])] == ["xy", "x"]


def test_samples_differ_and_repeat_with_the_seed(model):
    def two(answerer):
        return [answerer.continuation("cd", [], 8, Sampling(1.0, top_k=5)) for _ in range(2)]

    first = two(Answerer(model.file))
    assert first == two(Answerer(model.file)) and first[0] != first[1]


def test_names_of_control_tokens_are_text_unless_asked(model, oracle):
    plain, special = (Answerer(model.file, special=special) for special in (False, True))
    assert plain.likelihood("<s>c", "d")[0] == close(oracle.ending("<s>c", "d"))
    once = oracle.codec.encode("<s>cd", special=True)[1:]
    assert once.count(1) == 1
    assert special.likelihood("<s>c", "d")[0] == close(oracle.last(once, 1))


def test_the_command_names_its_extra(model, monkeypatch):
    monkeypatch.delitem(sys.modules, "piq_hw.tasks.harness", raising=False)
    monkeypatch.setattr("piq_hw.toolchain.programs.find_spec", lambda name: None)
    result = CliRunner().invoke(cli, ["tasks", str(model.file.path), "gsm8k"])
    assert result.exit_code == 1 and "`tasks` extra" in result.stderr
