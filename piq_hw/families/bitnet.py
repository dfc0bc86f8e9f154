"""BitNet b1.58: Llama with a squared ReLU, and a norm before each half's last matrix."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from piq_hw.families import llama
from piq_hw.families.architecture import Architecture, Family, TensorSpec

_DEFAULTS = {
    "num_key_value_heads": 5,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500000.0,
    "bos_token_id": 128000,
    "eos_token_id": 128001,
}


def _read_config(raw: Mapping[str, Any]) -> Architecture:
    return llama.read_config({**_DEFAULTS, **raw, "mlp_bias": False}, BITNET.name, ("relu2",))


def _body(
    model: Architecture, hub_attention: str = "attn_sub_norm", hub_mlp: str = "ffn_sub_norm"
) -> Iterator[TensorSpec]:
    attended = model.heads * model.head_width
    return llama.body(
        model,
        norms_before={
            "attention_output": [("attention_sub_norm", attended, f"self_attn.{hub_attention}")],
            "down": [("feed_forward_sub_norm", model.hidden, f"mlp.{hub_mlp}")],
        },
    )


BITNET = replace(
    llama.LLAMA,
    name="bitnet",
    classes=("BitNetForCausalLM", "BitnetForCausalLM", "BitNetModel"),
    read_config=_read_config,
    body=_body,
    activation="relu2",
)

# The first open reproductions keep Llama's SiLU. This is the BitNet that llama.cpp runs.
BITNET_SILU: Family = replace(
    BITNET,
    name="bitnet-silu",
    read_config=lambda raw: llama.read_config(raw, BITNET_SILU.name),
    body=lambda model: _body(model, "inner_attn_ln", "ffn_layernorm"),
    activation="silu",
)
