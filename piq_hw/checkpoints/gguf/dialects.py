"""How llama.cpp names and arranges each family's tensors."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from piq_hw.checkpoints.stored import neighbour_pairs
from piq_hw.families.architecture import Architecture


@dataclass(frozen=True)
class Dialect:
    name: str
    """Its `general.architecture`."""
    family: str
    turns_neighbours: bool = False
    """Rotary embedding turns channel 2i of a head with channel 2i + 1."""


DIALECTS = (
    Dialect("llama", "llama", turns_neighbours=True),
    Dialect("qwen2", "qwen2"),
    Dialect("qwen3", "qwen3"),
    Dialect("gpt2", "gpt2"),
    Dialect("bitnet", "bitnet-silu"),
    Dialect("bitnet-b1.58", "bitnet"),  # bitnet.cpp's name: llama.cpp has none
)

ROPE_FACTORS = "rope_freqs.weight"

_NAMES = {
    "embedding": "token_embd",
    "positions": "position_embd",
    "attention_norm": "attn_norm",
    "query": "attn_q",
    "key": "attn_k",
    "value": "attn_v",
    "qkv": "attn_qkv",
    "query_norm": "attn_q_norm",
    "key_norm": "attn_k_norm",
    "attention_sub_norm": "attn_sub_norm",
    "attention_output": "attn_output",
    "feed_forward_norm": "ffn_norm",
    "gate": "ffn_gate",
    "up": "ffn_up",
    "feed_forward_sub_norm": "ffn_sub_norm",
    "down": "ffn_down",
    "final_norm": "output_norm",
    "head": "output",
}
_PARTS = re.compile(r"(?:layers\.(?P<layer>\d+)\.)?(?P<kind>\w+)(?P<bias>\.bias)?")


def gguf_name(name: str) -> str:
    parts = _parts(name)
    layer = f"blk.{parts['layer']}." if parts["layer"] else ""
    return f"{layer}{_NAMES[parts['kind']]}{parts['bias'] or '.weight'}"


def row_places(dialect: Dialect, model: Architecture, name: str) -> NDArray[np.intp] | None:
    """Where the file has each of our rows of a tensor, if it orders them differently."""
    heads = {"query": model.heads, "key": model.kv_heads}.get(_parts(name)["kind"])
    if heads and dialect.turns_neighbours:
        return neighbour_pairs(heads * model.head_width, model.head_width)
    return None


def _parts(name: str) -> re.Match[str]:
    parts = _PARTS.fullmatch(name)
    assert parts, name
    return parts
