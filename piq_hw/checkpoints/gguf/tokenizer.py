"""A GGUF file's vocabulary as a `tokenizer.json`."""

import logging

import msgspec
from gguf import TokenType

from piq_hw.checkpoints.gguf.header import Header
from piq_hw.checkpoints.gguf.splitters import SPLITTERS
from piq_hw.checkpoints.tokenizer_json import Vocabulary, byte_level_bpe, scored_bpe
from piq_hw.errors import InputError

SCORED, BYTE_LEVEL, NO_TOKENIZER = "llama", "gpt2", "none"
"""The values of `tokenizer.ggml.model`."""
SPACE = "\N{LOWER ONE EIGHTH BLOCK}"

_PREFIX = "tokenizer.ggml."
_ADDED = (TokenType.CONTROL, TokenType.UNKNOWN, TokenType.USER_DEFINED)

_log = logging.getLogger(__name__)


class Settings(msgspec.Struct):
    model: str = NO_TOKENIZER
    pre: str = "default"
    bos_token_id: int | None = None
    eos_token_id: int | None = None
    eot_token_id: int | None = None
    eom_token_id: int | None = None
    add_bos_token: bool | None = None
    add_eos_token: bool = False
    add_space_prefix: bool = True

    def __post_init__(self) -> None:
        if self.model == SCORED:  # llama.cpp's defaults
            self.bos_token_id = 1 if self.bos_token_id is None else self.bos_token_id
            self.eos_token_id = 2 if self.eos_token_id is None else self.eos_token_id

    @property
    def stop_tokens(self) -> list[int]:
        stops = (self.eos_token_id, self.eot_token_id, self.eom_token_id)
        return [token for token in dict.fromkeys(stops) if token is not None]


class _Lists(msgspec.Struct):
    tokens: list[str]
    token_type: list[int] = []
    scores: list[float] = []
    merges: list[str] = []


def read_settings(header: Header) -> Settings:
    return header.section(_PREFIX, Settings)


def read_tokenizer(header: Header) -> bytes | None:
    if isinstance(original := header.metadata.get("tokenizer.huggingface.json"), str):
        return original.encode()
    settings = read_settings(header)
    splitter = next((entry for entry in SPLITTERS if settings.pre in entry.names), None)
    if settings.model == SCORED:
        lists, vocabulary = _vocabulary(header, settings, start_by_default=True)
        rows = list(zip(lists.tokens, lists.token_type, lists.scores, strict=True))
        return scored_bpe(
            vocabulary,
            {piece: score for piece, kind, score in rows if kind == TokenType.NORMAL},
            next((piece for piece, kind, _ in rows if kind == TokenType.UNKNOWN), None),
            space=SPACE,
            space_prefix=settings.add_space_prefix,
        )
    if settings.model == BYTE_LEVEL and splitter:
        # Of the splitters, only Llama 3's takes whole words or starts with a token.
        lists, vocabulary = _vocabulary(header, settings, start_by_default=splitter.whole_words)
        pairs = [merge.split(" ") for merge in lists.merges]
        known = vocabulary.ids.keys()
        if not all(len(pair) == 2 and known >= {*pair, "".join(pair)} for pair in pairs):
            raise _damaged(header, "a merge is no pair of its tokens")
        return byte_level_bpe(
            vocabulary,
            pairs,
            splitter.steps,
            normalizer=splitter.normalizer,
            whole_words=splitter.whole_words,
        )
    if settings.model not in (NO_TOKENIZER, "no_vocab"):
        _log.warning(
            "Warning: the tokenizer of %s (%r, split by %r) is of no kind that we convert.",
            *(header.path, settings.model, settings.pre),
        )
    return None


def _vocabulary(
    header: Header, settings: Settings, *, start_by_default: bool
) -> tuple[_Lists, Vocabulary]:
    lists = header.section(_PREFIX, _Lists, with_lists=True)
    count = len(lists.tokens)
    lists.token_type = lists.token_type or [TokenType.NORMAL] * count
    lists.scores = lists.scores or [0.0] * count
    if not len(set(lists.tokens)) == len(lists.token_type) == len(lists.scores) == count:
        raise _damaged(header, "its tokens repeat, or are not as many as their types and scores")
    kinds = dict(zip(lists.tokens, lists.token_type, strict=True))
    ids = {piece: token for token, piece in enumerate(kinds) if kinds[piece] != TokenType.UNUSED}

    def framing(wanted: bool, token: int | None) -> list[str]:
        pieces = [piece for piece in ids if wanted and ids[piece] == token]
        if wanted and not pieces:
            raise _damaged(header, "it frames each text with a token that it lacks")
        return pieces

    starts = start_by_default if settings.add_bos_token is None else settings.add_bos_token
    return lists, Vocabulary(
        ids,
        {piece: kind != TokenType.USER_DEFINED for piece, kind in kinds.items() if kind in _ADDED},
        framing(starts, settings.bos_token_id),
        framing(settings.add_eos_token, settings.eos_token_id),
    )


def _damaged(header: Header, reason: str) -> InputError:
    return InputError(
        f"the tokenizer of {header.path} is damaged: {reason}. Give one with --tokenizer."
    )
