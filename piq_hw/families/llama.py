"""Llama: RMS norms, rotary embedding, grouped queries and a SiLU-gated feed-forward."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from piq_hw.errors import InputError
from piq_hw.families.architecture import (
    Architecture,
    Count,
    Family,
    Positive,
    RopeScaling,
    TensorSpec,
    linear,
    norm,
    parse_config,
    require,
    token_list,
)

_READS_LIKE = {"key": "query", "value": "query", "up": "gate"}


class _Config(msgspec.Struct):
    """The defaults are those of `transformers`."""

    hidden_size: Count
    intermediate_size: Count
    num_hidden_layers: Count
    num_attention_heads: Count
    vocab_size: Count
    num_key_value_heads: Count | None = None
    head_dim: Count | None = None
    max_position_embeddings: Count = 2048
    rms_norm_eps: Positive = 1e-6
    tie_word_embeddings: bool = False
    attention_bias: bool = False
    mlp_bias: bool = False
    rope_theta: Positive = 10000.0
    rope_scaling: dict[str, Any] | None = None
    rope_parameters: dict[str, Any] | None = None
    bos_token_id: int | None = 1
    eos_token_id: int | list[int] | None = 2


def read_config(
    raw: Mapping[str, Any], family: str = "llama", activations: Sequence[str] = ("silu", "swish")
) -> Architecture:
    """Also for the families that differ little from Llama."""
    config = parse_config(raw, _Config)
    # Version 5 of `transformers` moved both theta and the scaling into `rope_parameters`.
    rope = config.rope_scaling or config.rope_parameters or {}
    require(raw, "hidden_act", *activations)
    require(raw, "rope_interleaved", False, None)
    require({**raw, **rope}, "partial_rotary_factor", 1.0, None)
    if config.head_dim is None and config.hidden_size % config.num_attention_heads:
        raise InputError("config.json is not valid: its heads do not divide hidden_size.")
    return Architecture(
        family=family,
        layers=config.num_hidden_layers,
        width=config.hidden_size,
        heads=config.num_attention_heads,
        kv_heads=config.num_key_value_heads or config.num_attention_heads,
        head_width=config.head_dim or config.hidden_size // config.num_attention_heads,
        hidden=config.intermediate_size,
        vocabulary=config.vocab_size,
        max_context=config.max_position_embeddings,
        tied=config.tie_word_embeddings,
        norm_epsilon=config.rms_norm_eps,
        attention_bias=config.attention_bias,
        feed_forward_bias=config.mlp_bias,
        rope_theta=parse_config({**raw, **rope}, _Config).rope_theta,
        rope_scaling=_rope_scaling(rope),
        start_token=config.bos_token_id,
        stop_tokens=token_list(config.eos_token_id),
    )


def _rope_scaling(rope: Mapping[str, Any]) -> RopeScaling | None:
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind == "default":
        return None
    if kind not in ("linear", "llama3"):
        raise InputError(
            f"rope scaling {kind!r} is not supported. Use a model with none, linear or llama3."
        )
    return parse_config({**rope, "rope_type": kind}, RopeScaling)


def body(
    model: Architecture, norms_before: Mapping[str, Sequence[tuple[str, int, str]]] | None = None
) -> Iterator[TensorSpec]:
    """`norms_before` gives a matrix further norms, each as a name, a width and a hub module."""
    width, hidden = model.width, model.hidden
    queries, keys = model.heads * model.head_width, model.kv_heads * model.head_width
    attention = (
        ("query", (queries, width), "self_attn.q_proj"),
        ("key", (keys, width), "self_attn.k_proj"),
        ("value", (keys, width), "self_attn.v_proj"),
        ("attention_output", (width, queries), "self_attn.o_proj"),
    )
    feed_forward = (
        ("gate", (hidden, width), "mlp.gate_proj"),
        ("up", (hidden, width), "mlp.up_proj"),
        ("down", (width, hidden), "mlp.down_proj"),
    )
    halves = (
        ("attention_norm", "input_layernorm", attention, model.attention_bias),
        ("feed_forward_norm", "post_attention_layernorm", feed_forward, model.feed_forward_bias),
    )
    for index in range(model.layers):
        layer = f"layers.{index}"
        for norm_name, hub_norm, matrices, bias in halves:
            yield from norm(f"{layer}.{norm_name}", width, f"{layer}.{hub_norm}", bias=False)
            for name, shape, module in matrices:
                for inner, size, hub_inner in (norms_before or {}).get(name, ()):
                    yield from norm(f"{layer}.{inner}", size, f"{layer}.{hub_inner}", bias=False)
                first = f"{layer}.{_READS_LIKE[name]}" if name in _READS_LIKE else ""
                yield from linear(
                    f"{layer}.{name}", shape, f"{layer}.{module}", bias=bias, reads_like=first
                )
    yield from norm("final_norm", width, "norm", bias=False)


LLAMA = Family(
    name="llama",
    classes=("LlamaForCausalLM", "LLaMAForCausalLM", "LlamaModel"),
    hub_prefix="model.",
    hub_embedding="embed_tokens.weight",
    read_config=read_config,
    body=body,
)
