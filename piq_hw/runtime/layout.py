"""The runtime's image and its host requests, declared once for Python and C.

`docs/runtime-image.md` describes the image. Offsets count lines of 64 bytes.
"""

import zlib
from functools import cache

import numpy as np

MAGIC = int.from_bytes(b"PIQI", "little")
VERSION = 2
LINE_BYTES = 64
SECTOR_BYTES = 512
GROUP_ROWS = 16
CHUNK_COLUMNS = 32
FLOAT_BITS = 32
MAX_STOP_TOKENS = 16
NO_TOKEN = 0xFFFF_FFFF
CRC_TABLE = tuple(zlib.crc32(bytes([byte]), 0xFFFF_FFFF) ^ 0xFFFF_FFFF for byte in range(256))

ACTIVATIONS = ("silu", "gelu", "relu2")
MODEL_SLOTS = ("embedding", "positions", "final_norm", "head")
LAYER_SLOTS = (
    "attention_norm",
    "qkv",
    "query",
    "key",
    "value",
    "query_norm",
    "key_norm",
    "attention_sub_norm",
    "attention_output",
    "feed_forward_norm",
    "gate",
    "up",
    "feed_forward_sub_norm",
    "down",
)


@cache
def slot_number(name: str) -> int:
    """A tensor's place in the image's table, from a name such as `head` or `layers.3.up`."""
    if name in MODEL_SLOTS:
        return MODEL_SLOTS.index(name)
    _, layer, slot = name.split(".")
    return len(MODEL_SLOTS) + int(layer) * len(LAYER_SLOTS) + LAYER_SLOTS.index(slot)


def word_fields(names: str) -> list[tuple[str, str]]:
    return [(name, "<u4") for name in names.split()]


HEADER = np.dtype(
    [
        *word_fields("magic version checksum resident_lines lines tensors"),
        *word_fields("layers width heads kv_heads head_width hidden vocabulary max_context"),
        *word_fields("activation centred_norms rotary tokenizer tokenizer_bytes start_token"),
        ("norm_epsilon", "<f4"),
        ("stop_tokens", "<u4", MAX_STOP_TOKENS),
        *word_fields("pages page_table page_lines fingerprint"),
        ("reserved", "<u4", 23),
    ]
)
TENSOR = np.dtype(
    [
        *word_fields("bits rows columns data page_rows bias gain hadamard has_levels"),
        ("offset", "<i4"),
        ("power", "<f4"),
        ("reserved", "<u4"),
        ("levels", "i1", 16),
    ]
)
PAGE = np.dtype(word_fields("line lines checksum"))

OPERATIONS = (
    "kernels",
    "status_text",
    "pack",
    "arena_bytes",
    "start",
    "feed",
    "reset",
    "multiply",
    "sample",
    "read",
    "rewind",
)
REQUEST = np.dtype(
    [
        *(
            (name, "<u8")
            for name in ("operation", "result", "image", "image_bytes", "arena", "arena_bytes")
        ),
        *((name, "<u8") for name in ("kernels", "context", "cache", "batch", "threads", "session")),
        *(
            (name, "<u8")
            for name in ("tensor", "input", "count", "output", "outputs", "scales", "base_three")
        ),
        *((name, "<u8") for name in ("accelerator", "accelerator_user")),
    ]
)
