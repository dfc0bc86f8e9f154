"""Unicode's properties as the installed `tokenizers` has them, found by trying each character.

Its patterns, its digits and its normalizer each follow their own version of Unicode.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from piq_hw.checkpoints.tokenizer_json import BYTE_LEVEL, Step, Vocabulary, byte_level_bpe
from piq_hw.inference.text import TextCodec
from piq_hw.toolchain.builds import cached_build

Arrays = dict[str, list[int]]
_Numbers = NDArray[np.int64]

_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
BYTE_LETTERS = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + index): byte for index, byte in enumerate(sorted({*range(256)} - {*_VISIBLE}))
}
"""The letter by which a byte-level vocabulary spells each byte."""

# The other planes are unassigned or private, and the C tokenizer knows ASCII itself.
_PROBED = np.r_[0x80:0xD800, 0xE000:0x40000, 0xE0000:0xE1000]
_HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
_LOWEST_MARK, _HIGHEST_MARK = "\u0334", "\u0345"
_OTHER, _LETTER, _NUMBER, _SPACE, _DIGIT = range(5)
_BYTES_ONLY = {**BYTE_LEVEL, "use_regex": False}


def class_arrays() -> Arrays:
    return _cached(_probe_classes)


def normalizer_arrays() -> Arrays:
    return _cached(_probe_normalizer)


def normalized(form: str, texts: Iterable[str]) -> list[str]:
    """NFC or NFD of texts that hold no NUL."""
    codec = _byte_codec([_BYTES_ONLY], normalizer={"type": form})
    return bytes(codec.encode("".join(f"{text}\0" for text in texts))).decode().split("\0")[:-1]


def _cached(probe: Callable[[], Arrays]) -> Arrays:
    def build(folder: Path) -> None:
        (folder / "arrays.json").write_text(json.dumps(probe()), encoding="utf-8")

    inputs: list[str | bytes] = [probe.__name__, version("tokenizers"), Path(__file__).read_bytes()]
    return dict(json.loads((cached_build("unicode", inputs, build) / "arrays.json").read_bytes()))


def _byte_codec(
    splits: Sequence[Step], merges: Sequence[tuple[str, str]] = (), normalizer: Step | None = None
) -> TextCodec:
    """Each byte is its own token; the merges follow."""
    ids = BYTE_LETTERS | {a + b: 256 + rank for rank, (a, b) in enumerate(merges)}
    vocabulary = Vocabulary(ids, {})
    return TextCodec(
        byte_level_bpe(vocabulary, merges, splits, normalizer=normalizer, whole_words=False)
    )


def _joins(splits: Sequence[Step], first: str, characters: _Numbers) -> NDArray[np.bool_]:
    """Whether each character is in one word with `first` before it: only then can they merge."""
    merges = [(first, letter) for letter, byte in BYTE_LETTERS.items() if byte >= 0xC0]
    pairs = np.stack([np.full_like(characters, ord(first)), characters], axis=1)
    text = pairs.astype("<u4").tobytes().decode("utf-32-le")
    tokens = np.array(_byte_codec(splits, merges).encode(text))
    return np.asarray(tokens[(tokens == ord(first)) | (tokens >= 256)] >= 256)


def _ranges(values: _Numbers) -> tuple[list[int], list[int]]:
    starts = np.flatnonzero(np.diff(values, prepend=0))
    return starts.tolist(), values[starts].tolist()


def _probe_classes() -> Arrays:
    classes = np.zeros(0x110000, np.int64)
    left = _PROBED
    for first, kind in (("a", _LETTER), ("!", _OTHER), ("1", _NUMBER)):
        joined = _joins([{**BYTE_LEVEL, "use_regex": True}], first, left)
        classes[left[joined]] = kind
        left = left[~joined]
    classes[left] = _SPACE
    digits = [{"type": "Digits", "individual_digits": True}, _BYTES_ONLY]
    classes[_PROBED[~_joins(digits, "a", _PROBED)]] |= _DIGIT
    return dict(zip(("class_starts", "classes"), _ranges(classes), strict=True))


def _probe_normalizer() -> Arrays:
    characters = [chr(code) for code in _PROBED.tolist() if code not in _HANGUL_SYLLABLES]
    spelled = dict(zip(characters, normalized("NFD", characters), strict=True))
    parts = {whole: spelling for whole, spelling in spelled.items() if spelling != whole}
    again = normalized("NFC", parts)
    composites = [whole for whole, composed in zip(parts, again, strict=True) if whole == composed]
    firsts = normalized("NFC", (parts[whole][:-1] for whole in composites))
    pairs = sorted(
        (ord(parts[whole][-1]), ord(first), ord(whole))
        for whole, first in zip(composites, firsts, strict=True)
    )
    starts, classes = _ranges(_combining_classes([c for c in characters if c not in parts]))
    return {
        "combining_starts": starts,
        "combining_classes": classes,
        "decomposed": [ord(whole) for whole, spelling in parts.items() for _ in spelling],
        "decomposed_parts": [ord(part) for spelling in parts.values() for part in spelling],
        "composed_seconds": [pair[0] for pair in pairs],
        "composed_firsts": [pair[1] for pair in pairs],
        "composed": [pair[2] for pair in pairs],
    }


def _combining_classes(characters: list[str]) -> _Numbers:
    """Numbers in the order of Unicode's, which is all that normalizing asks of them."""

    def reordered(texts: list[str]) -> list[bool]:
        return [a != b for a, b in zip(texts, normalized("NFD", texts), strict=True)]

    # Only a starter keeps the two marks around it from changing places.
    moved = reordered([_HIGHEST_MARK + character + _LOWEST_MARK for character in characters])
    marks = "".join(character for character, mark in zip(characters, moved, strict=True) if mark)
    (ordered,) = normalized("NFD", [marks])
    rises = reordered([later + earlier for earlier, later in pairwise(ordered)])
    classes = np.zeros(0x110000, np.int64)
    classes[[ord(mark) for mark in ordered]] = list(accumulate(map(int, rises), initial=1))
    return classes
