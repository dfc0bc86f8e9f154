"""What the reference gives for a short prompt, for a device to compare itself with."""

import hashlib
from dataclasses import dataclass

import numpy as np

from piq_hw.errors import InputError
from piq_hw.inference.arithmetic import DEVICE, Tensor
from piq_hw.inference.decoder import TransformerDecoder, finite_logits
from piq_hw.inference.generation import open_codec
from piq_hw.inference.transformer import Transformer
from piq_hw.piqfile.reader import PiqFile

# Five tokens or more reach both the batched kernels and the single ones.
_PROMPT = "Once upon a time,"


@dataclass(frozen=True)
class SelfTest:
    prompt: str
    context: int
    """The prompt and one new token."""
    logits_sha256: str


def make_self_test(file: PiqFile, context: int, cache: str = "float32") -> SelfTest:
    """It keeps no tensor, unlike the `reference` back end."""
    codec, model = open_codec(file), file.whole_model()
    shortened = (_PROMPT[:length] for length in range(len(_PROMPT), 0, -1))
    prompt = next((text for text in shortened if len(codec.encode(text)) < context), None)
    if prompt is None:
        raise InputError(f"a context of {context} has no room for a prompt. Raise --context.")

    def read(name: str) -> Tensor:
        file.release_pages()
        return file.tensor(name)

    tokens = np.array(codec.encode(prompt))
    reference = Transformer(model, read, DEVICE, stored_rotary=file.rotary_steps())
    logits = finite_logits(TransformerDecoder(reference, len(tokens), cache).feed(tokens))
    digest = hashlib.sha256(logits.astype("<f4").tobytes())
    return SelfTest(prompt, len(tokens) + 1, digest.hexdigest())
