"""Small checkpoints, written as other tools write them."""

import json
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

LLAMA = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 16,
    "intermediate_size": 43,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 50,
    "max_position_embeddings": 32,
    "tie_word_embeddings": True,
}
TOKENIZER = {"version": "1.0", "model": {"type": "BPE", "vocab": {"a": 0, "é": 1}, "merges": []}}
GPT2 = {
    "model_type": "gpt2",
    "n_embd": 16,
    "n_layer": 2,
    "n_head": 4,
    "vocab_size": 50,
    "n_positions": 32,
}


def gaussian(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def relative_error(got, expected):
    expected = np.asarray(expected, np.float64)
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def public_data(name):
    folder = os.environ.get("PIQ_HW_TEST_DATA")
    if not folder or not Path(folder, name).exists():
        pytest.skip(f"PIQ_HW_TEST_DATA names no folder with {name}")
    return Path(folder, name)


def _filled(shapes):
    return {name: gaussian(*shape, seed=seed) for seed, (name, shape) in enumerate(shapes.items())}


def llama_tensors():
    layer = {
        "input_layernorm": (16,),
        "post_attention_layernorm": (16,),
        "self_attn.q_proj": (16, 16),
        "self_attn.k_proj": (8, 16),
        "self_attn.v_proj": (8, 16),
        "self_attn.o_proj": (16, 16),
        "mlp.gate_proj": (43, 16),
        "mlp.up_proj": (43, 16),
        "mlp.down_proj": (16, 43),
    }
    shapes = {f"layers.{i}.{name}": shape for i in range(2) for name, shape in layer.items()}
    shapes |= {"embed_tokens": (50, 16), "norm": (16,)}
    return _filled({f"model.{name}.weight": shape for name, shape in shapes.items()})


def gpt2_tensors():
    layer = {
        "ln_1": (16,),
        "ln_2": (16,),
        "attn.c_attn": (16, 48),
        "attn.c_proj": (16, 16),
        "mlp.c_fc": (16, 64),
        "mlp.c_proj": (64, 16),
    }
    modules = {f"h.{i}.{name}": shape for i in range(2) for name, shape in layer.items()}
    shapes = {"wte.weight": (50, 16), "wpe.weight": (32, 16)}
    for name, shape in (modules | {"ln_f": (16,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    return _filled(shapes)


def write_checkpoint(folder, config=LLAMA, tensors=None):
    """With `tensors` empty, only the configuration is written."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    if tensors is None:
        tensors = gpt2_tensors() if config["model_type"] == "gpt2" else llama_tensors()
    if tensors:
        save_file(tensors, folder / "model.safetensors")
    return folder


def write_llama2c_tokenizer(path, scored_pieces):
    fixed = ["<unk>", "\n<s>\n", "\n</s>\n", *(f"<0x{byte:02X}>" for byte in range(256))]
    pieces = [(piece.encode(), score) for piece, score in [(p, 0) for p in fixed] + scored_pieces]
    records = (struct.pack("<fI", score, len(piece)) + piece for piece, score in pieces)
    path.write_bytes(struct.pack("<I", 8) + b"".join(records))
    return len(pieces)


def cut(path, keep):
    path.write_bytes(path.read_bytes()[:keep])
