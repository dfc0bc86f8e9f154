"""Qwen2 and Qwen2.5: Llama with biases on the queries, keys and values."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from piq_hw.errors import InputError
from piq_hw.families import llama
from piq_hw.families.architecture import Architecture, TensorSpec, require

_DEFAULTS = {
    "num_key_value_heads": 32,
    "max_position_embeddings": 32768,
    "bos_token_id": None,
    "eos_token_id": None,
}


def read_qwen_config(family: str, raw: Mapping[str, Any]) -> Architecture:
    require(raw, "use_sliding_window", False, None)
    layer_types = raw.get("layer_types") or []
    if not isinstance(layer_types, list) or any(kind != "full_attention" for kind in layer_types):
        raise InputError(
            "config.json has layer_types other than full_attention, which are not supported. "
            "Use a model without sliding windows."
        )
    return llama.read_config({**_DEFAULTS, **raw, "mlp_bias": False}, family)


def _read_config(raw: Mapping[str, Any]) -> Architecture:
    return read_qwen_config(QWEN2.name, {**raw, "attention_bias": True})


def _body(model: Architecture) -> Iterator[TensorSpec]:
    return (spec for spec in llama.body(model) if not spec.name.endswith("attention_output.bias"))


QWEN2 = replace(
    llama.LLAMA,
    name="qwen2",
    classes=("Qwen2ForCausalLM", "Qwen2Model"),
    read_config=_read_config,
    body=_body,
)
