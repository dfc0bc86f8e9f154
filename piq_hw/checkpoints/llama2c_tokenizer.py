"""llama2.c's tokenizer as a `tokenizer.json`, so that one implementation serves all models."""

import json
import struct
from pathlib import Path

from piq_hw.containers import refuse_foreign
from piq_hw.errors import InputError

START_TOKEN = 1
STOP_TOKEN = 2

_SPECIALS = ("<unk>", "<s>", "</s>")
_BYTES = tuple(f"<0x{byte:02X}>" for byte in range(256))
_SCORE_AND_LENGTH = struct.Struct("<fI")


def convert_tokenizer(path: Path, vocabulary: int) -> bytes:
    pieces, scores = _read_pieces(path)
    if len(pieces) != vocabulary:
        raise InputError(
            f"{path} has {len(pieces):,} tokens, and the model {vocabulary:,}. "
            "Give the model's own with --tokenizer."
        )
    pieces[: len(_SPECIALS)] = _SPECIALS
    ids = {piece: token for token, piece in enumerate(pieces)}
    if len(ids) < len(pieces):
        raise InputError(f"{path} holds a token twice. Get a sound copy.")
    # llama2.c joins any two neighbours whose union is a token, the best score first.
    ordinary = range(len(_SPECIALS) + len(_BYTES), len(pieces))
    merges = [
        (piece[:cut], piece[cut:])
        for piece in (pieces[token] for token in sorted(ordinary, key=lambda token: -scores[token]))
        for cut in range(1, len(piece))
        if piece[:cut] in ids and piece[cut:] in ids
    ]
    return json.dumps(_description(ids, merges), ensure_ascii=False, separators=(",", ":")).encode()


def _read_pieces(path: Path) -> tuple[list[str], list[float]]:
    refuse_foreign(path)
    data = path.read_bytes()
    damaged = InputError(f"{path} is no llama2.c tokenizer, or is damaged. Get a sound copy.")
    pieces, scores = [], []
    offset = 4  # past the length of the longest token
    try:
        while offset < len(data):
            score, length = _SCORE_AND_LENGTH.unpack_from(data, offset)
            offset += _SCORE_AND_LENGTH.size + length
            pieces.append(data[offset - length : offset].decode())
            scores.append(score)
    except (struct.error, UnicodeDecodeError) as error:
        raise damaged from error
    if offset != len(data) or tuple(pieces[len(_SPECIALS) :][: len(_BYTES)]) != _BYTES:
        raise damaged
    return pieces, scores


def _description(ids: dict[str, int], merges: list[tuple[str, str]]) -> dict[str, object]:
    start = _SPECIALS[START_TOKEN]
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}

    def after_start(sequence: str, type_id: int) -> list[object]:
        return [
            {"SpecialToken": {"id": start, "type_id": type_id}},
            {"Sequence": {"id": sequence, "type_id": type_id}},
        ]

    return {
        "version": "1.0",
        "added_tokens": [
            {"id": token, "content": piece, "special": True, **flags}
            for token, piece in enumerate(_SPECIALS)
        ],
        "normalizer": {"type": "Prepend", "prepend": " "},
        "pre_tokenizer": None,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": after_start("A", 0),
            "pair": after_start("A", 0) + after_start("B", 1),
            "special_tokens": {start: {"id": start, "ids": [START_TOKEN], "tokens": [start]}},
        },
        "decoder": {
            "type": "Sequence",
            "decoders": [
                {"type": "ByteFallback"},
                {"type": "Fuse"},
                {"type": "Strip", "content": " ", "start": 1, "stop": 0},
            ],
        },
        "model": {
            "type": "BPE",
            "unk_token": _SPECIALS[0],
            "byte_fallback": True,
            "vocab": ids,
            "merges": merges,
        },
    }
