"""Small tokenizers of every kind, and awkward text."""

import json
import random
from collections import Counter
from functools import cache
from itertools import pairwise

from piq_hw.bench._c_tokenizer import CTokenizer
from piq_hw.checkpoints.tokenizer_json import (
    BYTE_LEVEL,
    BYTE_PIECES,
    Vocabulary,
    byte_level_bpe,
    scored_bpe,
    word_pattern,
)
from piq_hw.inference.c_tokenizer import tokenizer_tables
from piq_hw.inference.c_tokenizer.unicode import BYTE_LETTERS

FRAGMENTS = [
    *("the", " the", "The", " cat", "ing", "a", "aa", "aaaaa", "ab", "s", "t", "e", "ll", "x"),
    *("'", "'s", "'S", "'t", "'re", "'RE", "'ve", "'m", "'ll", "'lL", "'d", "'\u017f", "\u2019s"),
    *(" ", " ", "  ", "    ", "\t", "\n", "\r\n", "\n\n", "\v", "\f", "\x1c", "\x85", "\xa0"),
    *("\u1680", "\u180e", "\u2003", "\u200b", "\u2028", "\u3000", "\ufeff", "\0", "\x04", "\x7f"),
    *("1", "23", "4567", "²", "½", "٣", "Ⅷ", "\U0001d7d8", "!", "...", "-", "_", "<", ">", "|"),
    *("é", "e\u0301", "\u0301", "\u0323", "\u0302", "\u0328", "\u0344", "\u0345", "ñ", "ß", "ệ"),
    *("\u212b", "\u0958", "\u0f73", "\u09c7", "\u09be", "\ufb2c", "\U0001d160", "\uf900", "\u0338"),
    *("한", "하", "\u1112", "\u1161", "\u11ab", "\u11a7", "猫", "日本語", "か", "\u3099", "привет"),
    *(
        "नमस्ते",
        "مرحبا",
        "🙂",
        "👩\u200d👩\u200d👧",
        "🇳🇴",
        "\ufe0f",
        "\ufffd",
        "\U0010ffff",
        "▁",
        "▁▁",
    ),
    *("<s>", "</s>", "<|endoftext|>", "<|im_start|>", "<|im", "<think>", "<think>>", "<0x41>"),
    *("END", "olé", "ole\u0301", " x y"),
]


def awkward_texts(count, seed=0):
    rng = random.Random(seed)
    texts = ["".join(rng.choices(FRAGMENTS, k=rng.randrange(12))) for _ in range(count)]
    return FRAGMENTS + texts


def size_of(tokenizer_json):
    described = json.loads(tokenizer_json)
    added = [token["id"] for token in described["added_tokens"]]
    return max([*described["model"]["vocab"].values(), *added]) + 1


def in_c(tokenizer_json, spare_tokens=0):
    vocabulary = size_of(tokenizer_json) + spare_tokens
    return CTokenizer(tokenizer_tables(tokenizer_json, vocabulary), vocabulary)


@cache
def trained(words, rounds=400):
    """Merges that ignore the tokenizer's splitting, so that a wrong split changes the tokens."""
    words, merges = [list(word) for word in words], []
    for _ in range(rounds // 20):
        counts = Counter(pair for word in words for pair in pairwise(word))
        best = dict.fromkeys(pair for pair, _ in counts.most_common(20))
        merges += [pair for pair in best if pair not in merges]
        for word in words:
            for at in reversed(range(len(word) - 1)):
                if (word[at], word[at + 1]) in best:
                    word[at : at + 2] = [word[at] + word[at + 1]]
    return merges


def numbered(pieces):
    return {piece: token for token, piece in enumerate(dict.fromkeys(pieces))}


def byte_level(splits, normalizer=None, whole_words=False, before=()):
    letters = {byte: letter for letter, byte in BYTE_LETTERS.items()}

    def spelled(text):
        return "".join(letters[byte] for byte in text.encode())

    merges = trained(tuple(map(spelled, awkward_texts(300, seed=1))))
    # Every two fragments can join, so that each boundary between words shows.
    whole = [piece for piece in map(spelled, FRAGMENTS) if piece in {a + b for a, b in merges}]
    whole += sorted({spelled(fragment)[at] for fragment in FRAGMENTS for at in (0, -1)})
    merges = list(dict.fromkeys([*merges, *((a, b) for a in whole for b in whole)]))
    added = {"<|endoftext|>": True, "<|im_start|>": True, "<s>": True, "END": True}
    added |= {"<think>": False, "<think>>": False, "im_": False, " x y": False}
    unmerged = map(spelled, ["привет", "日本語", " the", "456"])
    ids = numbered([*BYTE_LETTERS, *(a + b for a, b in merges), *unmerged, *added])
    vocabulary = Vocabulary(ids, added, before)
    return byte_level_bpe(
        vocabulary, merges, splits, normalizer=normalizer, whole_words=whole_words
    )


def by_pattern(digits):
    pattern = {"Regex": word_pattern(digits)}
    split = {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}
    return [split, {**BYTE_LEVEL, "use_regex": False}]


def sentencepiece(space="▁", space_prefix=True, across_words=False):
    texts = ["".join(c for c in text if c < "\u3100") for text in awkward_texts(300, seed=1)]
    words = texts if across_words else [f" {word}" for text in texts for word in text.split(" ")]
    words = [word.replace("▁", "").replace(" ", space) for word in words]
    learned = [a + b for a, b in trained(tuple(words))] + [space * 2, space * 3]
    added = {"<unk>": True, "<s>": True, "</s>": True, "<think>": False}
    alphabet = sorted(set("".join(words)) | {space})
    ids = numbered([*added, *BYTE_PIECES, *alphabet, *learned])
    scores = {piece: -ids[piece] for piece in learned}
    vocabulary = Vocabulary(ids, added, ["<s>"])
    return scored_bpe(vocabulary, scores, "<unk>", space=space, space_prefix=space_prefix)


def edited(tokenizer_json, **changes):
    return json.dumps(json.loads(tokenizer_json) | changes).encode()


def with_normalized_names(tokenizer_json):
    added = json.loads(tokenizer_json)["added_tokens"]
    added = [token | {"normalized": token["content"] != "</s>"} for token in added]
    number = json.loads(tokenizer_json)["model"]["vocab"].get("ole\u0301", size_of(tokenizer_json))
    more = {**added[0], "id": number, "content": "ole\u0301", "special": False}
    return edited(tokenizer_json, added_tokens=[*added, more])


def metaspace(scheme, split):
    step = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}
    return edited(sentencepiece(), normalizer=None, pre_tokenizer=step)


WORDS = {**BYTE_LEVEL, "use_regex": True}
KINDS = {
    "gpt2": lambda: byte_level([WORDS]),
    "smollm2": lambda: byte_level([{"type": "Digits", "individual_digits": True}, WORDS]),
    "llama3": lambda: byte_level(by_pattern(r"\p{N}{1,3}"), whole_words=True, before=["<s>"]),
    "qwen2": lambda: byte_level(by_pattern(r"\p{N}"), normalizer={"type": "NFC"}),
    "qwen2-normalized-names": lambda: with_normalized_names(small("qwen2")),
    "unsplit-bytes": lambda: byte_level([{**BYTE_LEVEL, "use_regex": False}]),
    "llama2": sentencepiece,
    "llama2-normalized-names": lambda: with_normalized_names(sentencepiece()),
    "llama2-no-prefix": lambda: sentencepiece(space_prefix=False),
    "llama2-across-words": lambda: sentencepiece(across_words=True),
    "llama2.c": lambda: sentencepiece(space=" "),
    "metaspace-first": lambda: metaspace("first", False),
    "metaspace-normalized-names": lambda: with_normalized_names(metaspace("first", False)),
    "metaspace-always-split": lambda: metaspace("always", True),
    "metaspace-never": lambda: metaspace("never", False),
}


@cache
def small(kind):
    return KINDS[kind]()
