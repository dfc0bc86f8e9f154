"""GPT-2: layer norms, a table of positions, biases everywhere and a GELU feed-forward."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from piq_hw.errors import InputError
from piq_hw.families.architecture import (
    Architecture,
    Count,
    Family,
    Positive,
    TensorSpec,
    linear,
    norm,
    parse_config,
    require,
    token_list,
)


class _Config(msgspec.Struct):
    """The defaults are those of `transformers`."""

    n_embd: Count
    n_layer: Count
    n_head: Count
    vocab_size: Count
    n_inner: Count | None = None
    n_positions: Count = 1024
    layer_norm_epsilon: Positive = 1e-5
    tie_word_embeddings: bool = True
    bos_token_id: int | None = 50256
    eos_token_id: int | list[int] | None = 50256


def _read_config(raw: Mapping[str, Any]) -> Architecture:
    config = parse_config(raw, _Config)
    # Three names for GELU's tanh form.
    require(raw, "activation_function", "gelu_new", "gelu_pytorch_tanh", "gelu_fast")
    require(raw, "scale_attn_weights", True)
    require(raw, "scale_attn_by_inverse_layer_idx", False)
    require(raw, "add_cross_attention", False)
    require(raw, "pruned_heads", {}, None)
    if config.n_embd % config.n_head:
        raise InputError("config.json is not valid: its heads do not divide n_embd.")
    return Architecture(
        family=GPT2.name,
        layers=config.n_layer,
        width=config.n_embd,
        heads=config.n_head,
        kv_heads=config.n_head,
        head_width=config.n_embd // config.n_head,
        hidden=config.n_inner or 4 * config.n_embd,
        vocabulary=config.vocab_size,
        max_context=config.n_positions,
        tied=config.tie_word_embeddings,
        norm_epsilon=config.layer_norm_epsilon,
        attention_bias=True,
        feed_forward_bias=True,
        start_token=config.bos_token_id,
        stop_tokens=token_list(config.eos_token_id),
    )


def _body(model: Architecture) -> Iterator[TensorSpec]:
    width, hidden = model.width, model.hidden
    attention = (
        ("qkv", (3 * width, width), "attn.c_attn"),
        ("attention_output", (width, width), "attn.c_proj"),
    )
    feed_forward = (("up", (hidden, width), "mlp.c_fc"), ("down", (width, hidden), "mlp.c_proj"))
    halves = (("attention_norm", "ln_1", attention), ("feed_forward_norm", "ln_2", feed_forward))
    yield TensorSpec("positions", (model.max_context, width), hub_name="wpe.weight")
    for index in range(model.layers):
        layer, hub_layer = f"layers.{index}", f"h.{index}"
        for norm_name, hub_norm, matrices in halves:
            yield from norm(f"{layer}.{norm_name}", width, f"{hub_layer}.{hub_norm}", bias=True)
            for name, shape, module in matrices:
                # Its Conv1D modules hold [inputs, outputs].
                yield from linear(
                    f"{layer}.{name}", shape, f"{hub_layer}.{module}", bias=True, transposed=True
                )
    yield from norm("final_norm", width, "ln_f", bias=True)


GPT2 = Family(
    name="gpt2",
    classes=("GPT2LMHeadModel", "GPT2Model"),
    hub_prefix="transformer.",
    hub_embedding="wte.weight",
    read_config=_read_config,
    body=_body,
    activation="gelu",
    centred_norms=True,
)
