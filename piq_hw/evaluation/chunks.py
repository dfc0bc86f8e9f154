"""A text, cut as llama.cpp's perplexity tool cuts it."""

from pathlib import Path

import numpy as np

from piq_hw.errors import InputError
from piq_hw.inference.text import TextCodec
from piq_hw.inference.transformer import Tokens
from piq_hw.texts import open_text

DEFAULT_CHUNKS = 16
DEFAULT_CONTEXT = 512
MAX_TOKENS = 1 << 21
SHORT_TEXT_BYTES = 8_000_000
"""Up to this, any number of chunks may stand for all of the text."""
_FIRST_READ = 1 << 16
_MARGIN_TOKENS = 256  # Where the reading stops, tokens may differ from the whole text's.


def read_chunks(
    path: Path, codec: TextCodec, chunks: int = DEFAULT_CHUNKS, context: int = DEFAULT_CONTEXT
) -> Tokens:
    """[chunks, context], or as many chunks as the text fills. It reads little more than those."""
    if chunks < 1:
        raise InputError(f"chunks is {chunks}. Give 1 or more.")
    if chunks > (most := max(1, MAX_TOKENS // context)) and path.stat().st_size > SHORT_TEXT_BYTES:
        raise InputError(f"chunks is {chunks:,}. Give 1 to {most:,} for so long a text.")
    text = ""
    tokens: list[int] = []
    with open_text(path) as file:
        while len(tokens) < chunks * context + _MARGIN_TOKENS and (
            more := file.read(max(len(text), _FIRST_READ))
        ):
            text += more
            tokens = codec.encode(text)
    count = min(chunks, len(tokens) // context)
    if count == 0:
        raise InputError(
            f"{path} has {len(tokens)} tokens, and a chunk takes {context}. "
            "Give a longer text; `eval` also takes a lower --context."
        )
    cut = np.array(tokens[: count * context]).reshape(count, context)
    cut[:, : len(codec.prefix)] = codec.prefix
    return cut


def scored_positions(context: int) -> slice:
    """The second half, as far as a next token is known."""
    return slice(context // 2, context - 1)
