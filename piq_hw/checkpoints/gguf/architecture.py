"""From a GGUF file's metadata to the model that llama.cpp would run."""

from typing import Literal

import msgspec
import numpy as np
from gguf import Keys

from piq_hw.checkpoints.gguf.dialects import DIALECTS, ROPE_FACTORS, Dialect, gguf_name
from piq_hw.checkpoints.gguf.header import Header
from piq_hw.checkpoints.gguf.rope_factors import find_scaling
from piq_hw.checkpoints.gguf.tensors import stored_weights
from piq_hw.checkpoints.gguf.tokenizer import read_settings
from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture, Count, Positive, RopeScaling
from piq_hw.families.registry import EMBEDDING, HEAD


class _Sizes(msgspec.Struct):
    """A `Literal` is an option that would change the logits, at the value that we implement."""

    layers: Count = msgspec.field(name="block_count")
    width: Count = msgspec.field(name="embedding_length")
    hidden: Count = msgspec.field(name="feed_forward_length")
    max_context: Count = msgspec.field(name="context_length")
    heads: Count = msgspec.field(name="attention.head_count")
    kv_heads: Count | None = msgspec.field(default=None, name="attention.head_count_kv")
    key_width: Count | None = msgspec.field(default=None, name="attention.key_length")
    rms_epsilon: Positive | None = msgspec.field(
        default=None, name="attention.layer_norm_rms_epsilon"
    )
    epsilon: Positive | None = msgspec.field(default=None, name="attention.layer_norm_epsilon")
    causal: bool = msgspec.field(default=True, name="attention.causal")
    expert_count: Literal[0] = 0


class _Rope(msgspec.Struct):
    freq_base: Positive = 10000.0
    dimension_count: Count | None = None
    scaling: str = msgspec.field(default="linear", name="scaling.type")
    factor: Positive | None = msgspec.field(default=None, name="scaling.factor")
    scale_linear: Positive = 1.0
    attention_factor: float = msgspec.field(default=1.0, name="scaling.attn_factor")


def read_dialect(header: Header) -> Dialect:
    if header.metadata.get(Keys.Split.LLM_KV_SPLIT_COUNT, 0) not in (0, 1):
        raise InputError(
            f"{header.path} is one part of a model. Join the parts with `llama-gguf-split --merge`."
        )
    name = header.metadata.get(Keys.General.ARCHITECTURE)
    for dialect in DIALECTS:
        if dialect.name == name:
            return dialect
    raise InputError(
        f"{header.path} has the unknown architecture {name!r}. "
        f"Those of GGUF that we read are {', '.join(dialect.name for dialect in DIALECTS)}."
    )


def read_architecture(header: Header, dialect: Dialect) -> Architecture:
    sizes, tensors = header.section(f"{dialect.name}.", _Sizes), header.tensors
    epsilon = sizes.rms_epsilon or sizes.epsilon
    if epsilon is None or gguf_name(EMBEDDING) not in tensors:
        raise InputError(
            f"{header.path} lacks its embedding or its norms' epsilon. Get a sound copy."
        )
    if not sizes.causal:
        raise _unsupported(header, "attention that is not causal")
    if any(".hadamard." in key for key in header.metadata):
        raise _unsupported(header, "weights that are stored transformed")
    tokens, rope = read_settings(header), header.section(f"{dialect.name}.rope.", _Rope)
    model = Architecture(
        family=dialect.family,
        layers=sizes.layers,
        width=sizes.width,
        heads=sizes.heads,
        kv_heads=sizes.kv_heads or sizes.heads,
        head_width=sizes.key_width or max(sizes.width // sizes.heads, 1),
        hidden=sizes.hidden,
        vocabulary=tensors[gguf_name(EMBEDDING)].shape[0],
        max_context=sizes.max_context,
        tied=gguf_name(HEAD) not in tensors,
        norm_epsilon=_as_written(epsilon),
        attention_bias=_has_bias(header, "query") or _has_bias(header, "qkv"),
        feed_forward_bias=_has_bias(header, "up"),
        rope_theta=None if dialect.name == "gpt2" else _as_written(rope.freq_base),
        start_token=tokens.bos_token_id,
        stop_tokens=tuple(tokens.stop_tokens),
    )
    if model.rope_theta is not None:
        return _with_scaling(header, model, rope)
    if (model.kv_heads, model.heads * model.head_width) != (model.heads, model.width):
        raise _unsupported(header, "a GPT-2 whose heads do not divide its width")
    return model


def _with_scaling(header: Header, model: Architecture, rope: _Rope) -> Architecture:
    if rope.scaling not in ("none", "linear") or rope.attention_factor != 1:
        raise _unsupported(header, f"rope scaling {rope.scaling!r}")
    if rope.dimension_count not in (None, model.head_width):
        raise _unsupported(header, "rotary embedding of part of a head")
    factor = 1.0 if rope.scaling == "none" else _as_written(rope.factor or rope.scale_linear)
    scaling: RopeScaling | None = RopeScaling("linear", factor)
    if ROPE_FACTORS in header.tensors:
        table = stored_weights(header, ROPE_FACTORS).read() * np.float32(factor)
        sound = table.shape == (model.head_width // 2,) and table.min() > 0
        if not (scaling := find_scaling(model, table) if sound else None):
            raise _unsupported(header, "rope factors other than those of linear or llama3 scaling")
    if scaling and scaling.factor != 1:
        return msgspec.structs.replace(model, rope_scaling=scaling)
    return model


def _has_bias(header: Header, matrix: str) -> bool:
    return gguf_name(f"layers.0.{matrix}.bias") in header.tensors


def _as_written(value: float) -> float:
    """The shortest decimal that gives this float32, as a configuration would have it."""
    return float(str(np.float32(value)))


def _unsupported(header: Header, what: str) -> InputError:
    return InputError(
        f"{header.path} has {what}, which is not supported and would change the logits. "
        "Use another model."
    )
