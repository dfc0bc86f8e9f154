"""A model's `tokenizer.json` as llama.cpp's vocabulary."""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from gguf import GGUFWriter, Keys, TokenType

from piq_hw.checkpoints.checkpoint import CHAT_TEMPLATE, TOKENIZER, TOKENIZER_CONFIG
from piq_hw.checkpoints.gguf.splitters import GPT2_SPLITTER, SPLITTERS, Splitter
from piq_hw.checkpoints.gguf.tokenizer import BYTE_LEVEL, NO_TOKENIZER, SCORED, SPACE
from piq_hw.checkpoints.tokenizer_json import BYTE_PIECES
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture

_Shape = TypeVar("_Shape")
_Token = Annotated[int, msgspec.Meta(ge=0)]
_IDS_ONLY = "so llama.cpp can run the file only on token ids."


class _Step(msgspec.Struct):
    """What matters here of any normalizer, pre-tokenizer or post-processor."""

    type: str
    normalizers: list["_Step"] = []
    pretokenizers: list["_Step"] = []
    processors: list["_Step"] = []
    pattern: dict[str, str] = {}
    content: str = ""
    behavior: str = ""
    invert: bool = False
    individual_digits: bool = False
    use_regex: bool = True
    add_prefix_space: bool | None = None
    prepend_scheme: str = "always"
    single: list[dict[str, dict[str, Any]]] = []


class _Added(msgspec.Struct):
    id: _Token
    content: str
    special: bool = False


class _Model(msgspec.Struct):
    vocab: dict[str, _Token] | list[Any] = []
    """A list in Unigram models."""
    merges: list[str | tuple[str, str]] = []
    unk_token: str | None = None
    byte_fallback: bool = False
    ignore_merges: bool = False


class _Tokenizer(msgspec.Struct):
    model: _Model
    added_tokens: list[_Added] = []
    normalizer: _Step | None = None
    pre_tokenizer: _Step | None = None
    post_processor: _Step | None = None


class _Settings(msgspec.Struct):
    eos_token: str | dict[str, Any] | None = None
    chat_template: str | list[dict[str, str]] | None = None


def add_vocabulary(
    writer: GGUFWriter, model: Architecture, files: Mapping[str, bytes]
) -> list[str]:
    """Give the warnings, if llama.cpp cannot tokenize as the model's tokenizer does."""
    if TOKENIZER not in files:
        writer.add_tokenizer_model(NO_TOKENIZER)
        return [f"the model has no tokenizer, {_IDS_ONLY} Quantize it with --tokenizer."]
    tokenizer = _parse(TOKENIZER, files[TOKENIZER], _Tokenizer)
    settings = _parse(TOKENIZER_CONFIG, files.get(TOKENIZER_CONFIG, b"{}"), _Settings)
    bpe = tokenizer.model
    ids = dict(bpe.vocab) if isinstance(bpe.vocab, dict) else {}
    ids |= {added.content: added.id for added in tokenizer.added_tokens}
    byte_level = any(step.type == "ByteLevel" for step in _flat(tokenizer.pre_tokenizer))

    warnings = []
    if not bpe.merges or not (byte_level or bpe.byte_fallback):
        writer.add_tokenizer_model(NO_TOKENIZER)
        warnings.append(f"the tokenizer is no BPE over bytes, {_IDS_ONLY}")
    else:
        pieces, kinds = _token_table(tokenizer, ids, model.vocabulary)
        add_rules = _add_byte_level if byte_level else _add_scored
        writer.add_token_types(kinds)
        same_words = add_rules(writer, tokenizer, pieces, kinds)
        same_frame = _add_special_tokens(writer, model, tokenizer, settings, ids)
        if not (same_words and same_frame):
            warnings.append(
                "llama.cpp has no rule that splits and frames text as this tokenizer does, "
                "so it may choose other tokens, which lowers the quality."
            )
    if warnings:  # llama.cpp ignores this copy, but other readers need it.
        writer.add_string(Keys.Tokenizer.HF_JSON, files[TOKENIZER].decode("utf-8-sig"))
    if template := files.get(CHAT_TEMPLATE, b"").decode(errors="replace") or settings.chat_template:
        writer.add_chat_template(template)
    return warnings


def _parse(name: str, content: bytes, shape: type[_Shape]) -> _Shape:
    try:
        # Unlike msgspec, `json` reads the Infinity that some give as model_max_length.
        # Encoding it again refuses lone surrogates, which GGUF cannot hold.
        return msgspec.json.decode(msgspec.json.encode(json.loads(content)), type=shape)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(
            f"the model's {name} is not valid ({error}). Quantize it again with a sound copy."
        ) from error


def _flat(step: _Step | None) -> Iterator[_Step]:
    if step and step.type == "Sequence":
        for inner in (*step.normalizers, *step.pretokenizers, *step.processors):
            yield from _flat(inner)
    elif step:
        yield step


def _token_table(
    tokenizer: _Tokenizer, ids: Mapping[str, int], count: int
) -> tuple[list[str], list[int]]:
    """A piece and a type for each row of the embedding, which may have rows to spare."""
    special = dict.fromkeys(BYTE_PIECES if tokenizer.model.byte_fallback else (), TokenType.BYTE)
    for added in tokenizer.added_tokens:
        special[added.content] = TokenType.CONTROL if added.special else TokenType.USER_DEFINED
    if tokenizer.model.unk_token and tokenizer.model.byte_fallback:
        special[tokenizer.model.unk_token] = TokenType.UNKNOWN
    pieces = [f"[PAD{token}]" for token in range(count)]
    kinds: list[int] = [TokenType.UNUSED] * count
    for piece, token in ids.items():
        if token < count:
            pieces[token], kinds[token] = piece, special.get(piece, TokenType.NORMAL)
        elif piece not in special:
            raise InputError(
                f"the tokenizer has token {token:,}, and the model only {count:,} tokens. "
                "Quantize it again with its own tokenizer."
            )
    return pieces, kinds


def _pairs(bpe: _Model) -> list[tuple[str, ...]]:
    return [tuple(pair.split(" ")) if isinstance(pair, str) else pair for pair in bpe.merges]


def _add_byte_level(
    writer: GGUFWriter, tokenizer: _Tokenizer, pieces: list[str], _kinds: list[int]
) -> bool:
    splitter = next((entry for entry in SPLITTERS if _splits_as(tokenizer, entry)), None)
    writer.add_tokenizer_model(BYTE_LEVEL)
    writer.add_tokenizer_pre((splitter or GPT2_SPLITTER).names[0])
    writer.add_token_list(pieces)
    writer.add_token_merges([" ".join(pair) for pair in _pairs(tokenizer.model)])
    return splitter is not None


def _splits_as(tokenizer: _Tokenizer, splitter: Splitter) -> bool:
    return (
        list(_flat(tokenizer.pre_tokenizer)) == msgspec.convert(splitter.steps, list[_Step])
        and tokenizer.model.ignore_merges == splitter.whole_words
        # Nearly all text is in this normal form already.
        and all(step.type == "NFC" for step in _flat(tokenizer.normalizer))
    )


def _add_scored(
    writer: GGUFWriter, tokenizer: _Tokenizer, pieces: list[str], kinds: list[int]
) -> bool:
    steps = [*_flat(tokenizer.normalizer), *_flat(tokenizer.pre_tokenizer)]
    pairs = _pairs(tokenizer.model)
    first_merge = {"".join(pair): rank for rank, pair in reversed(list(enumerate(pairs)))}
    # llama2.c's pieces hold plain spaces.
    marked = [
        piece.replace(" ", SPACE) if kind == TokenType.NORMAL else piece
        for piece, kind in zip(pieces, kinds, strict=True)
    ]
    if len(set(marked)) < len(marked):
        raise InputError(
            f"the tokenizer has tokens that differ only in a space and {SPACE!r}, "
            "which llama.cpp takes to be the same. Quantize it again with another tokenizer."
        )
    writer.add_tokenizer_model(SCORED)
    writer.add_token_list(marked)
    writer.add_token_scores([-float(first_merge.get(piece, len(pairs))) for piece in pieces])
    if TokenType.UNKNOWN in kinds:
        writer.add_unk_token_id(kinds.index(TokenType.UNKNOWN))
    writer.add_add_space_prefix(any(map(_puts_space_first, steps)))
    return all(
        step.type in ("Prepend", "Metaspace")
        or (step.type, step.pattern, step.content) == ("Replace", {"String": " "}, SPACE)
        for step in steps
    )


def _puts_space_first(step: _Step) -> bool:
    if step.type == "Metaspace":
        return step.prepend_scheme != "never" and step.add_prefix_space is not False
    return step.type == "Prepend"


def _add_special_tokens(
    writer: GGUFWriter,
    model: Architecture,
    tokenizer: _Tokenizer,
    settings: _Settings,
    ids: Mapping[str, int],
) -> bool:
    """Say whether llama.cpp will put the same tokens around a text."""
    template = [part for step in _flat(tokenizer.post_processor) for part in step.single]
    frame = [
        ids.get(str(p["SpecialToken"].get("id"))) if "SpecialToken" in p else None for p in template
    ]
    before, after = (frame[0], frame[-1]) if frame else (None, None)
    start = model.start_token if before is None else before
    # Chat templates end a turn with the tokenizer's own stop token, so that comes first.
    own = settings.eos_token
    own = own.get("content") if isinstance(own, dict) else own
    others = sorted(model.stop_tokens, key=lambda token: token == start)
    candidates = dict.fromkeys([after, ids.get(own) if isinstance(own, str) else None, *others])
    stops = [token for token in candidates if token is not None and 0 <= token < model.vocabulary]
    if start is not None and 0 <= start < model.vocabulary:
        writer.add_bos_token_id(start)
    adders = (writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id)
    for add, token in zip(adders, stops, strict=False):
        add(token)
    writer.add_add_bos_token(before is not None)
    writer.add_add_eos_token(after is not None)
    return all(token is None for token in frame[1:-1])
