"""What the reference gives for a short prompt, for a device to compare itself with."""

import hashlib
from dataclasses import dataclass

import numpy as np

from piq_hw.errors import InputError
from piq_hw.inference.decoder import TransformerDecoder, finite_logits, passing_transformer
from piq_hw.inference.generation import open_codec
from piq_hw.piqfile.reader import PiqFile

# Five tokens or more reach both the batched kernels and the single ones.
_PROMPT = "Once upon a time,"


@dataclass(frozen=True)
class SelfTest:
    prompt: str
    context: int
    """The prompt and one new token."""
    logits_sha256: str


def least_context(file: PiqFile) -> int:
    """That has room for a self-test."""
    return len(open_codec(file).encode(_PROMPT[0])) + 1


def make_self_test(file: PiqFile, context: int, cache: str = "float32") -> SelfTest:
    codec = open_codec(file)
    shortened = (_PROMPT[:length] for length in range(len(_PROMPT), 0, -1))
    prompt = next((text for text in shortened if len(codec.encode(text)) < context), None)
    if prompt is None:
        raise InputError(f"a context of {context} has no room for a prompt. Raise --context.")

    tokens = np.array(codec.encode(prompt))
    reference = passing_transformer(file)
    logits = finite_logits(TransformerDecoder(reference, len(tokens), cache).feed(tokens))
    digest = hashlib.sha256(logits.astype("<f4").tobytes())
    return SelfTest(prompt, len(tokens) + 1, digest.hexdigest())
