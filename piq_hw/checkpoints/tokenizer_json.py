"""Write `tokenizer.json` for vocabularies that come in another form."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

BYTE_PIECES = tuple(f"<0x{byte:02X}>" for byte in range(256))
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}

Step = Mapping[str, object]
"""A normalizer, a pre-tokenizer or a decoder."""


@dataclass(frozen=True)
class Vocabulary:
    ids: Mapping[str, int]
    added: Mapping[str, bool]
    """The pieces that are found before the text is split, and whether each is special."""
    before: Sequence[str] = ()
    """The pieces that are put before each text."""
    after: Sequence[str] = ()


def word_pattern(digits: str) -> str:
    """The pattern of Llama 3 and of Qwen2, which differ in how many digits make a word."""
    return (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )


def scored_bpe(
    vocabulary: Vocabulary,
    scores: Mapping[str, float],
    unknown: str | None,
    *,
    space: str,
    space_prefix: bool,
) -> bytes:
    """SentencePiece's BPE: join any two neighbours whose union has a score, the best first."""
    ids = vocabulary.ids
    merges = [
        (piece[:cut], piece[cut:])
        for piece in sorted(scores, key=lambda piece: -scores[piece])
        for cut in range(1, len(piece))
        if piece[:cut] in ids and piece[cut:] in ids
    ]
    normalizers: list[Step] = []
    decoders: list[Step] = [{"type": "ByteFallback"}, {"type": "Fuse"}]
    if space_prefix:
        normalizers.append({"type": "Prepend", "prepend": space})
        decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    if space != " ":
        normalizers.append({"type": "Replace", "pattern": {"String": " "}, "content": space})
        decoders.insert(0, {"type": "Replace", "pattern": {"String": space}, "content": " "})
    return _describe(
        vocabulary,
        {"unk_token": unknown, "byte_fallback": True, "merges": merges},
        normalizer=_chain("normalizers", normalizers),
        pre_tokenizer=None,
        decoder=_chain("decoders", decoders),
    )


def byte_level_bpe(
    vocabulary: Vocabulary,
    merges: Sequence[Sequence[str]],
    splits: Sequence[Step],
    *,
    normalizer: Step | None,
    whole_words: bool,
) -> bytes:
    """GPT-2's BPE. With `whole_words`, a word that is a token needs no merges."""
    return _describe(
        vocabulary,
        {"merges": merges, "ignore_merges": whole_words},
        normalizer=normalizer,
        pre_tokenizer=_chain("pretokenizers", splits),
        decoder=BYTE_LEVEL,
    )


def _chain(key: str, steps: Sequence[Step]) -> Step | None:
    return {"type": "Sequence", key: steps} if len(steps) > 1 else next(iter(steps), None)


def _describe(vocabulary: Vocabulary, model: Mapping[str, object], **steps: Step | None) -> bytes:
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    description = {
        "version": "1.0",
        "added_tokens": [
            {"id": vocabulary.ids[piece], "content": piece, "special": special, **flags}
            for piece, special in vocabulary.added.items()
        ],
        **steps,
        "post_processor": _template(vocabulary),
        "model": {"type": "BPE", "vocab": vocabulary.ids, **model},
    }
    return json.dumps(description, ensure_ascii=False, separators=(",", ":")).encode()


def _template(vocabulary: Vocabulary) -> Step | None:
    before, after = vocabulary.before, vocabulary.after
    if not before and not after:
        return None

    def framed(sequence: str, type_id: int) -> list[Step]:
        def tokens(pieces: Sequence[str]) -> list[Step]:
            return [{"SpecialToken": {"id": piece, "type_id": type_id}} for piece in pieces]

        return [*tokens(before), {"Sequence": {"id": sequence, "type_id": type_id}}, *tokens(after)]

    return {
        "type": "TemplateProcessing",
        "single": framed("A", 0),
        "pair": framed("A", 0) + framed("B", 1),
        "special_tokens": {
            piece: {"id": piece, "ids": [vocabulary.ids[piece]], "tokens": [piece]}
            for piece in (*before, *after)
        },
    }
