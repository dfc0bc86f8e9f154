"""Qwen3: Llama with a norm on each head's query and key."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from piq_hw.families import llama
from piq_hw.families.architecture import Architecture, TensorSpec
from piq_hw.families.qwen2 import read_qwen_config


def _read_config(raw: Mapping[str, Any]) -> Architecture:
    return read_qwen_config(QWEN3.name, {"head_dim": 128, **raw})


def _body(model: Architecture) -> Iterator[TensorSpec]:
    norms = [
        ("query_norm", model.head_width, "self_attn.q_norm"),
        ("key_norm", model.head_width, "self_attn.k_norm"),
    ]
    return llama.body(model, norms_before={"attention_output": norms})


QWEN3 = replace(
    llama.LLAMA,
    name="qwen3",
    classes=("Qwen3ForCausalLM", "Qwen3Model"),
    read_config=_read_config,
    body=_body,
)
