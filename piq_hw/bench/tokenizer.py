"""The C tokenizer beside the `tokenizers` library, on the whole of --text."""

import time
from collections.abc import Callable, Iterator

from piq_hw.bench._c_tokenizer import CTokenizer
from piq_hw.bench._measure import Figure, Settings
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.errors import InputError
from piq_hw.inference.c_tokenizer import tokenizer_tables
from piq_hw.inference.text import TextCodec

_REPEATS = 5


def run(settings: Settings) -> Iterator[Figure]:
    if settings.text is None:
        raise InputError("this benchmark needs a text. Give one with --text.")
    text = settings.text.read_text(encoding="utf-8-sig", errors="replace")
    checkpoint = open_checkpoint(settings.model)
    described = checkpoint.tokenizer()
    if described is None or checkpoint.architecture is None:
        raise InputError(f"{settings.model} has no tokenizer. Give another --model.")
    vocabulary = checkpoint.architecture.vocabulary
    tables = tokenizer_tables(described, vocabulary)
    yield Figure("tables", len(tables) / 1e3, "kB", "counted")
    ours = CTokenizer(tables, vocabulary)
    our_tokens, our_speed = _measure(lambda: ours.encode, text)
    their_tokens, their_speed = _measure(lambda: TextCodec(described).encode, text)
    yield Figure("encoding in C", our_speed, "MB a CPU second")
    yield Figure("encoding in tokenizers", their_speed, "MB a CPU second")
    differing = sum(a != b for a, b in zip(our_tokens, their_tokens, strict=False))
    differing += abs(len(our_tokens) - len(their_tokens))
    yield Figure("tokens that differ", differing, "tokens", goal="0")


def _measure(fresh: Callable[[], Callable[[str], list[int]]], text: str) -> tuple[list[int], float]:
    """The best of a few runs, each with a new encoder, since the library remembers words."""
    seconds = []
    for _ in range(_REPEATS):
        encode, began = fresh(), time.process_time()
        tokens = encode(text)
        seconds.append(time.process_time() - began)
    return tokens, len(text.encode()) / 1e6 / min(seconds)
