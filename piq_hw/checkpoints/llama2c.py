"""llama2.c's `.bin`: seven integers, then float32 tensors, those of one kind together."""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from piq_hw.checkpoints.checkpoint import Checkpoint
from piq_hw.checkpoints.llama2c_tokenizer import START_TOKEN, STOP_TOKEN, convert_tokenizer
from piq_hw.checkpoints.stored import mapped, neighbour_pairs
from piq_hw.containers import refuse_foreign
from piq_hw.errors import InputError
from piq_hw.families.architecture import MAX_LAYERS, Architecture, TensorSpec
from piq_hw.families.llama import LLAMA
from piq_hw.families.registry import EMBEDDING, HEAD, tensor_specs
from piq_hw.formats.weights import Weights

_HEADER = struct.Struct("<7i")
_VERSIONED_MAGIC = b"24ka"
_FLOAT = np.dtype("<f4")
_LAYER_ORDER = (
    "attention_norm",
    "query",
    "key",
    "value",
    "attention_output",
    "feed_forward_norm",
    "gate",
    "down",
    "up",
)


def open_llama2c(path: Path) -> Checkpoint:
    model = _read_header(path)
    specs = {spec.name: spec for spec in tensor_specs(model)}
    layers = [f"layers.{index}.{kind}" for kind in _LAYER_ORDER for index in range(model.layers)]
    offset, weights = _HEADER.size, {}
    for name in (EMBEDDING, *layers, "final_norm"):
        weights[name] = _weights(path, offset, specs[name], model)
        offset += math.prod(specs[name].shape) * _FLOAT.itemsize
    offset += model.max_context * model.head_width * _FLOAT.itemsize  # unused rotary tables
    if not model.tied:
        weights[HEAD] = _weights(path, offset, specs[HEAD], model)
        offset += math.prod(specs[HEAD].shape) * _FLOAT.itemsize
    if (size := path.stat().st_size) != offset:
        raise InputError(
            f"{path} is cut short or damaged: it has {size:,} bytes, and its llama2.c header "
            f"calls for {offset:,}. Get a sound copy."
        )

    def tokenizer() -> bytes | None:
        for name in (f"tok{model.vocabulary}.bin", "tokenizer.bin"):
            if path.with_name(name).exists():
                return convert_tokenizer(path.with_name(name), model.vocabulary)
        return None

    return Checkpoint(model, list(specs.values()), lambda: weights, tokenizer=tokenizer)


def _read_header(path: Path) -> Architecture:
    refuse_foreign(path)
    with path.open("rb") as file:
        header = file.read(_HEADER.size).ljust(_HEADER.size, b"\0")
    if header.startswith(_VERSIONED_MAGIC):
        raise InputError(f"{path} is llama2.c's version 1 or 2. Export it with `--version 0`.")
    width, hidden, layers, heads, kv_heads, vocabulary, context = _HEADER.unpack(header)
    sizes = (width, hidden, layers, heads, kv_heads, abs(vocabulary), context)
    if min(sizes) < 1 or width % heads or layers > MAX_LAYERS:
        raise InputError(f"{path} is no llama2.c model, or is damaged. Check the path.")
    return Architecture(
        family=LLAMA.name,
        layers=layers,
        width=width,
        heads=heads,
        kv_heads=kv_heads,
        head_width=width // heads,
        hidden=hidden,
        vocabulary=abs(vocabulary),
        max_context=context,
        tied=vocabulary > 0,
        # llama2.c's program fixes these, so the file does not hold them.
        norm_epsilon=1e-5,
        rope_theta=10000.0,
        start_token=START_TOKEN,
        # Its models are trained on stories joined by the start token, which thus ends one.
        stop_tokens=(START_TOKEN, STOP_TOKEN),
    )


def _weights(path: Path, offset: int, spec: TensorSpec, model: Architecture) -> Weights:
    def fetch(rows: slice) -> NDArray[Any]:
        array = mapped(path, offset, _FLOAT, spec.shape)
        if spec.kind not in ("query", "key"):
            return array[rows]
        return array[neighbour_pairs(len(array), model.head_width)[rows]]

    return Weights(spec.name, spec.shape, fetch)
