"""Text to tokens and back, through `tokenizers` before and after its version 1.0."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import InputError
from piq_hw.texts import open_text

_BROKEN_CHARACTER = "\ufffd"
_MOST_CHARACTERS_PER_TOKEN = 64
_PIECE_CHARACTERS = 1 << 21


class TextCodec:
    prefix: list[int]
    """The tokens that the tokenizer puts before every text: a start token, or none."""

    def __init__(self, tokenizer_json: bytes) -> None:
        from tokenizers import Tokenizer

        try:
            described: Any = Tokenizer.from_str(tokenizer_json.decode("utf-8-sig"))
            self._compiled = hasattr(described, "compile")
            self._tokenizer = described.compile() if self._compiled else described
        except Exception as error:  # Before 1.0 the library raises nothing narrower.
            raise InputError(f"tokenizer.json is not valid ({error}). Get a sound copy.") from error
        if not self._compiled:
            described.no_padding()
            described.no_truncation()
        plain, framed = (self._encode("a", framed=framed) for framed in (False, True))
        self.prefix = framed[: framed.index(plain[0])] if plain else framed[:1]

    def encode(self, text: str, special: bool = False) -> list[int]:
        """With the prefix. A name such as `<s>` is plain text unless `special`."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError("the text holds bytes that are no UTF-8. Convert it.") from error
        return self.prefix + self._encode(text, special=special)

    def encode_file(self, path: Path, wanted: int) -> NDArray[np.int64]:
        """As much of a text's start as surely has `wanted` tokens.

        A long one goes in pieces, as the library takes over 100 bytes for each character.
        """
        pieces, left = [np.array(self.prefix, np.int64)], wanted * _MOST_CHARACTERS_PER_TOKEN
        with open_text(path) as file:
            while left and (text := file.read(min(left, _PIECE_CHARACTERS))):
                left -= len(text)
                pieces.append(np.array(self._encode(text), np.int64))
        return np.concatenate(pieces)

    def decode(self, tokens: Sequence[int]) -> str:
        """Without control tokens."""
        return str(self._tokenizer.decode(list(tokens)))

    def last_token(self) -> int:
        """The highest of those that are not added ones, and of the prefix."""
        plain = self._tokenizer.get_vocab(with_added_tokens=False)
        return int(max([*plain.values(), *self.prefix], default=0))

    def _encode(self, text: str, special: bool = False, framed: bool = False) -> list[int]:
        options: dict[str, object] = {"add_special_tokens": framed}
        if self._compiled:
            options |= {"encode_special_tokens": not special, "padding": None, "truncation": None}
        else:
            self._tokenizer.encode_special_tokens = not special
        try:
            return list(self._tokenizer.encode(text, **options).ids)
        except Exception as error:
            raise InputError(f"the tokenizer cannot encode the text ({error}).") from error


def check_tokenizer(tokenizer_json: bytes, vocabulary: int) -> None:
    """Added tokens may lie past the model's, as many checkpoints add one for padding."""
    check_last_token(TextCodec(tokenizer_json).last_token(), vocabulary)


def check_last_token(last: int, vocabulary: int) -> None:
    if last >= vocabulary:
        raise InputError(
            f"the tokenizer has a token {last:,}, and the model only {vocabulary:,} tokens. "
            "Give the model's own with --tokenizer."
        )


class TextStream:
    """The text that follows a prompt, in whole characters, as its tokens arrive."""

    def __init__(self, codec: TextCodec, prompt: Sequence[int]) -> None:
        self._codec = codec
        # A token's text depends on what precedes it: a text's first space is dropped, say.
        self._before = list(prompt)
        self._pending: list[int] = []

    def add(self, token: int) -> str:
        self._pending.append(token)
        text = self.rest()
        if not text or text.endswith(_BROKEN_CHARACTER):
            return ""
        self._before, self._pending = self._pending, []
        return text

    def rest(self) -> str:
        """What is held back, in case later tokens complete its last character."""
        before = self._codec.decode(self._before)
        whole = self._codec.decode(self._before + self._pending)
        # One bad byte spoils a whole run of byte tokens, the part already given too.
        return (
            whole[len(before) :] if whole.startswith(before) else self._codec.decode(self._pending)
        )
