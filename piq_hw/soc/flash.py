"""What the flash holds after the bitstream: a table of contents, the program and the model."""

import struct
from collections.abc import Mapping

import numpy as np

MAGIC = int.from_bytes(b"PIQS", "little")
SECTIONS = ("program", "image", "weights")
PROMPT_BYTES = 256
_DIGITS = 68
"""A SHA-256 in hexadecimal, and its closing zero, in whole words."""

_NUMBERS = (
    "magic",
    "signature",
    *(f"{section}_{field}" for section in SECTIONS for field in ("offset", "bytes", "sum")),
    "context",
    "max_tokens",
    "prints_hash",
    "uses_rounding_unit",
)
_TEXTS = {"prompt": PROMPT_BYTES, "test_prompt": 32, "test_hash": _DIGITS}
_CONTENTS = struct.Struct(f"<{len(_NUMBERS)}I" + "".join(f"{n}s" for n in _TEXTS.values()))

CONTENTS_STRUCT = "".join(
    [
        "typedef struct {\n",
        *(f"    uint32_t {name};\n" for name in _NUMBERS),
        *(f"    char {name}[{size}];\n" for name, size in _TEXTS.items()),
        "} flash_contents;\n",
    ]
)
CONTENTS_BYTES = _CONTENTS.size


def flash_image(
    sections: Mapping[str, bytes], numbers: Mapping[str, int], texts: Mapping[str, str]
) -> bytes:
    """A section's sum is that of its words, which costs the core nothing as it copies them."""
    padded = {name: sections[name] + bytes(-len(sections[name]) % 4) for name in SECTIONS}
    fields, offset = {"magic": MAGIC, **numbers}, CONTENTS_BYTES
    for name, section in padded.items():
        total = int(np.frombuffer(section, "<u4").sum(dtype=np.uint32))
        fields |= {f"{name}_offset": offset, f"{name}_bytes": len(section), f"{name}_sum": total}
        offset += len(section)
    values = [*(fields[name] for name in _NUMBERS), *(texts[name].encode() for name in _TEXTS)]
    return b"".join([_CONTENTS.pack(*values), *padded.values()])
