"""A model as a device holds it: with its tokenizer, and placed in a microcontroller's memories."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from piq_hw.checkpoints.checkpoint import TOKENIZER
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture
from piq_hw.inference.c_tokenizer import tokenizer_tables
from piq_hw.inference.compiled import entries_of, file_contents, image_contents
from piq_hw.inference.generation import stop_tokens
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.piqfile.reader import PiqFile
from piq_hw.runtime.image import Contents
from piq_hw.runtime.planner import Planner


def file_planner(file: PiqFile, cache: str = "float32", page_bytes: int | None = None) -> Planner:
    """Its images can be written."""
    model = file.whole_model()
    tables = _tables(file.file(TOKENIZER) if TOKENIZER in file.file_sizes else None, model)
    contents = file_contents(file, tables, stop_tokens(file))
    return Planner(contents, model, cache_format=cache, page_bytes=page_bytes)


def shapes_planner(
    tensors: Sequence[StoredTensor],
    model: Architecture | None,
    tokenizer_json: bytes | None = None,
    cache: str = "float32",
    page_bytes: int | None = None,
) -> Planner:
    """It gives the same placements as `file_planner`, without the weights."""
    named = {tensor.spec.name: tensor for tensor in tensors}
    if model:
        steps = np.zeros(model.head_width // 2, np.uint32) if model.rope_theta else None
        contents = image_contents(model, named, _unread, steps, _tables(tokenizer_json, model))
    else:
        contents = Contents(list(entries_of(named, _unread).values()))
    return Planner(contents, model, cache_format=cache, page_bytes=page_bytes)


@lru_cache(maxsize=1)
def _tables(tokenizer_json: bytes | None, model: Architecture) -> bytes | None:
    """A model whose tokenizer the runtime cannot read still takes tokens."""
    with suppress(InputError):
        return tokenizer_tables(tokenizer_json, model.vocabulary) if tokenizer_json else None
    return None


def _unread(name: str) -> Any:
    raise AssertionError(f"{name} has only a shape")
