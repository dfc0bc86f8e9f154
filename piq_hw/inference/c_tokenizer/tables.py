"""Compile a vocabulary and its merges into tables, as docs/tokenizer.md describes them."""

import json
import re
import struct
from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from piq_hw.checkpoints.tokenizer_json import BYTE_PIECES
from piq_hw.inference.c_tokenizer.pipeline import (
    Json,
    Normalizer,
    Pipeline,
    Splitter,
    read_pipeline,
    unsupported,
)
from piq_hw.inference.c_tokenizer.unicode import (
    BYTE_LETTERS,
    Arrays,
    class_arrays,
    normalized,
    normalizer_arrays,
)
from piq_hw.inference.text import TextCodec, check_last_token

VERSION = 1
SETTINGS = (
    *("version", "normalizer", "metaspace", "space_mark"),
    *("splitter", "splits_digits", "strips_space"),
)
ARRAYS = (
    *("text", "string_starts", "prefix", "byte_tokens", "characters", "character_tokens"),
    *("merge_starts", "merge_rights", "merge_ranks", "merge_results"),
    *("raw_strings", "raw_tokens", "normalized_strings", "normalized_tokens"),
    *("word_strings", "word_tokens", "class_starts", "classes"),
    *("combining_starts", "combining_classes", "decomposed", "decomposed_parts"),
    *("composed_firsts", "composed_seconds", "composed"),
)
"""In the order of `piq_tokenizer`, in firmware/src/tokenizer_parts.h."""

_SETTINGS = struct.Struct(f"<{len(SETTINGS)}I")
_ARRAY = struct.Struct("<3I")
_BYTE_PIECE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_LETTER_BYTES = {ord(letter): byte for letter, byte in BYTE_LETTERS.items()}
_LETTERS = frozenset(BYTE_LETTERS)


def tokenizer_tables(tokenizer_json: bytes, vocabulary: int) -> bytes:
    """For a model of `vocabulary` tokens. Refuses whatever the C would tokenize differently."""
    codec = TextCodec(tokenizer_json)
    try:
        return _compile(json.loads(tokenizer_json.decode("utf-8-sig")), codec, vocabulary)
    except KeyError as error:  # The library has checked the file, but forgives some gaps.
        raise unsupported(f"a tokenizer.json that lacks {error}") from error


def _compile(described: Json, codec: TextCodec, vocabulary: int) -> bytes:
    pipeline, model = read_pipeline(described), described["model"]
    ids: dict[str, int] = model["vocab"]
    added: list[Json] = [
        token
        for token in described.get("added_tokens") or []
        # Many checkpoints add a token for padding that the model lacks. No plain text gives it.
        if token["content"] and not (token["special"] and token["id"] >= vocabulary)
    ]
    strings = _token_strings(pipeline, _pieces(codec, ids, added, vocabulary))
    merges = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]

    arrays = {"prefix": codec.prefix} | _merge_arrays(merges, ids, vocabulary)
    if pipeline.byte_level:
        arrays |= _byte_alphabet(model) | class_arrays()
    else:
        arrays |= _character_alphabet(ids, pipeline.space_mark)
        if not pipeline.splitter and _merges_stay_in_words(merges, pipeline.space_mark):
            pipeline.splitter = Splitter.SPACE_RUNS
    if pipeline.normalizer == Normalizer.NFC:
        arrays |= normalizer_arrays()
    lexicons = _names(pipeline, added)
    if model.get("ignore_merges"):
        lexicons["word"] = {strings[t]: t for piece, t in ids.items() if _LETTERS.issuperset(piece)}
    for token in added:
        strings[token["id"]] = _added_string(codec, token["id"])
    for kind, lexicon in lexicons.items():
        arrays[f"{kind}_strings"] = [_intern(strings, *entry) for entry in sorted(lexicon.items())]
        arrays[f"{kind}_tokens"] = [lexicon[name] for name in sorted(lexicon)]

    starts = [2 * start for start in accumulate(map(len, strings), initial=0)]
    for token in added:
        starts[token["id"]] |= token["special"]
    return _pack(pipeline, b"".join(strings), arrays | {"string_starts": starts})


def _pieces(codec: TextCodec, ids: dict[str, int], added: list[Json], vocabulary: int) -> list[str]:
    every = ids | {token["content"]: token["id"] for token in added}
    check_last_token(max([*every.values(), *codec.prefix], default=0), vocabulary)
    if len(set(every.values())) < len(every):
        raise unsupported("tokens that share a number")
    for token in added:
        # The library numbers added tokens by itself, whatever the file says.
        if codec.encode(token["content"], special=True) != [*codec.prefix, token["id"]]:
            raise unsupported(f"the added token {token['content']!r}, whose number is out of order")
    pieces = [""] * vocabulary
    for piece, number in every.items():
        pieces[number] = piece
    return pieces


def _token_strings(pipeline: Pipeline, pieces: list[str]) -> list[bytes]:
    def of_letters(piece: str) -> bytes:
        if _LETTERS.issuperset(piece):
            return piece.translate(_LETTER_BYTES).encode("latin-1")
        return piece.encode()

    def of_characters(piece: str) -> bytes:
        byte = _BYTE_PIECE.fullmatch(piece)
        return bytes.fromhex(byte[1]) if byte else piece.replace(pipeline.space_mark, " ").encode()

    return list(map(of_letters if pipeline.byte_level else of_characters, pieces))


def _added_string(codec: TextCodec, token: int) -> bytes:
    """Versions of the library spell added tokens differently. The second keeps its space."""
    return codec.decode([token, token]).removeprefix(codec.decode([token])).encode()


def _intern(strings: list[bytes], string: bytes, token: int) -> int:
    """The number of the string: the token's own if it is the same, and else a new one."""
    if strings[token] == string:
        return token
    strings.append(string)
    return len(strings) - 1


def _byte_alphabet(model: Json) -> Arrays:
    tokens = [model["vocab"].get(c, -1) + 1 for c in sorted(_LETTERS, key=BYTE_LETTERS.__getitem__)]
    if not all(tokens) and (model.get("unk_token") or model.get("byte_fallback")):
        raise unsupported("a stand-in for the bytes that a ByteLevel vocabulary lacks")
    return {"byte_tokens": tokens}


def _character_alphabet(ids: dict[str, int], space_mark: str) -> Arrays:
    if missing := [piece for piece in (*BYTE_PIECES, space_mark) if piece not in ids]:
        raise unsupported(f"byte_fallback without the token {missing[0]!r}")
    singles = {ord(piece): token for piece, token in ids.items() if len(piece) == 1}
    singles[ord(" ")] = singles.pop(ord(space_mark))
    fallbacks = [ids[piece] for piece in BYTE_PIECES]
    tokens = [singles.pop(byte, fallbacks[byte]) for byte in range(0x80)] + fallbacks[0x80:]
    return {
        "byte_tokens": [token + 1 for token in tokens],
        "characters": sorted(singles),
        "character_tokens": [singles[character] for character in sorted(singles)],
    }


def _merges_stay_in_words(merges: Sequence[Sequence[str]], space_mark: str) -> bool:
    """Then the text can be cut before each run of spaces, which saves time and memory."""
    return all(left.endswith(space_mark) for left, right in merges if right.startswith(space_mark))


def _merge_arrays(merges: Sequence[Sequence[str]], ids: dict[str, int], vocabulary: int) -> Arrays:
    ranks = {ids[left] * vocabulary + ids[right]: rank for rank, (left, right) in enumerate(merges)}
    pairs = sorted(ranks)
    lefts, rights = np.divmod(np.array(pairs, np.int64), vocabulary)
    return {
        "merge_starts": np.searchsorted(lefts, np.arange(vocabulary + 1)).tolist(),
        "merge_rights": rights.tolist(),
        "merge_ranks": [ranks[pair] for pair in pairs],
        "merge_results": [ids[left + right] for left, right in merges],
    }


def _names(pipeline: Pipeline, added: list[Json]) -> dict[str, dict[bytes, int]]:
    """The added tokens by what they look like in the text, before or after it is normalized."""

    def normalize(name: str) -> str:
        if pipeline.normalizer == Normalizer.NFC:
            return "\0".join(normalized("NFC", [name]))
        if pipeline.normalizer == Normalizer.NONE:
            return name
        prefix = " " if pipeline.normalizer == Normalizer.PREFIXED_SPACES else ""
        return prefix + name.replace(pipeline.space_mark, " ")

    return {
        "raw": {t["content"].encode(): t["id"] for t in added if not t["normalized"]},
        "normalized": {normalize(t["content"]).encode(): t["id"] for t in added if t["normalized"]},
    }


def _pack(pipeline: Pipeline, text: bytes, arrays: Mapping[str, Sequence[int]]) -> bytes:
    header = _SETTINGS.pack(
        *(VERSION, pipeline.normalizer, pipeline.metaspace, ord(pipeline.space_mark)),
        *(pipeline.splitter, pipeline.splits_digits, pipeline.strips_space),
    )
    body = b""
    for index, name in enumerate(ARRAYS):
        if name == "text":
            data, width = text, 1
        else:
            numbers = arrays.get(name, [])
            width = 2 if max(numbers, default=0) < 1 << 16 else 4
            data = np.array(numbers, f"<u{width}").tobytes()
        offset = (len(ARRAYS) - index) * _ARRAY.size + len(body)
        header += _ARRAY.pack(offset, len(data) // width, width)
        body += data + bytes(-len(data) % 4)
    return header + body
