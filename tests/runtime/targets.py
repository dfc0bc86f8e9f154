from msgspec.structs import replace

from piq_hw import load_target


def p4_with(**sizes):
    """The ESP32-P4 with other sizes of `ram`, `psram`, `flash` or `card`."""
    board = load_target("esp32-p4")
    return replace(board, **{n: replace(getattr(board, n), bytes=s) for n, s in sizes.items()})


def _llama(width, hidden, layers, heads, kv_heads, vocabulary):
    return {
        "model_type": "llama",
        "hidden_size": width,
        "intermediate_size": hidden,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "vocab_size": vocabulary,
        "max_position_embeddings": 2048,
        "tie_word_embeddings": True,
    }


SHAPES = {
    "260K": _llama(64, 172, 5, 8, 4, 512),
    "135M": _llama(576, 1536, 30, 9, 3, 49152),
    "0.5B": _llama(896, 4864, 24, 14, 2, 151936),
    "gpt2": {"model_type": "gpt2", "n_embd": 768, "n_layer": 12, "n_head": 12}
    | {"vocab_size": 50257, "n_positions": 1024},
}
