"""llama2.c's tokenizer as a `tokenizer.json`, so that one implementation serves all models."""

import struct
from pathlib import Path

from piq_hw.checkpoints.tokenizer_json import BYTE_PIECES, Vocabulary, scored_bpe
from piq_hw.containers import refuse_foreign
from piq_hw.errors import InputError
from piq_hw.texts import refuse_larger

START_TOKEN = 1
STOP_TOKEN = 2

_SPECIALS = ("<unk>", "<s>", "</s>")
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
    ordinary = slice(len(_SPECIALS) + len(BYTE_PIECES), None)
    return scored_bpe(
        Vocabulary(ids, dict.fromkeys(_SPECIALS, True), before=[_SPECIALS[START_TOKEN]]),
        dict(zip(pieces[ordinary], scores[ordinary], strict=True)),
        _SPECIALS[0],
        space=" ",
        space_prefix=True,
    )


def _read_pieces(path: Path) -> tuple[list[str], list[float]]:
    refuse_foreign(path)
    refuse_larger(path)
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
    if offset != len(data) or tuple(pieces[len(_SPECIALS) :][: len(BYTE_PIECES)]) != BYTE_PIECES:
        raise damaged
    return pieces, scores
