import numpy as np
import pytest

from piq_hw import InputError
from piq_hw.reference.sampling import Sampling, random_word, sample
from tests.inference.by_the_manual import exp
from tests.samples import gaussian

LOGITS = np.log(np.float32([0.1, 0.4, 0.05, 0.3, 0.15]))


def test_the_generator_s_check_values():
    assert [random_word(0, n) for n in range(3)] == [0x92CA2F0E, 0x3CD6E3F3, 0x1B147DCC]


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"temperature": 1}, [10, 40, 5, 30, 15]),
        ({"temperature": 0.5}, [100, 1600, 25, 900, 225]),
        ({"temperature": 1, "top_k": 3}, [0, 40, 0, 30, 15]),
        ({"temperature": 1, "top_p": 0.6}, [0, 40, 0, 30, 0]),
        ({"temperature": 1, "top_k": 2, "top_p": 0.55}, [0, 1, 0, 0, 0]),
        ({"temperature": 1, "top_p": 1e-30}, [0, 1, 0, 0, 0]),
        ({"temperature": 1e-44}, [0, 1, 0, 0, 0]),
    ],
)
def test_tokens_come_as_often_as_they_should(options, weights):
    tokens = [sample(LOGITS, Sampling(**options), n) for n in range(1500)]
    assert set(tokens) == set(np.flatnonzero(weights))
    shares = np.bincount(tokens, minlength=5) / len(tokens)
    assert np.abs(shares - np.divide(weights, sum(weights))).max() < 0.035


def test_ties():
    logits = np.float32([0, 1, 1])
    assert sample(logits, Sampling(), 0) == 1
    for limit in ({"top_k": 1}, {"top_p": 0.1}):
        assert {sample(logits, Sampling(1, **limit), n) for n in range(30)} == {1, 2}


@pytest.mark.parametrize("seed", [0, 5, 2**32 - 1])
def test_the_manual_gives_the_same_tokens(seed):
    logits = gaussian(60, seed=seed)
    w = [int(exp((logit - max(logits)) / np.float32(0.9)) * 2**30) for logit in logits]
    w = [v * int(logit >= sorted(logits)[-40]) for v, logit in zip(w, logits, strict=True)]
    need = sum(w) * int(np.float32(0.8) * 2**24) // 2**24
    least = max(m for m in w if sum(v for v in w if v >= m) >= need)
    w = [v * (v >= least) for v in w]
    for n in range(100):
        target = sum(w) * (random_word(seed, n) >> 8) // 2**24
        expected = next(i for i in range(60) if sum(w[: i + 1]) > target)
        assert sample(logits, Sampling(0.9, 40, 0.8, seed), n) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("temperature", value) for value in (-1, np.nan, np.inf)),
        *(("top_p", value) for value in (0, 1.1)),
        *(("seed", value) for value in (-1, 2**32)),
        ("top_k", -1),
    ],
)
def test_bad_options_are_refused(name, value):
    with pytest.raises(InputError, match=name):
        Sampling(**{name: value})
