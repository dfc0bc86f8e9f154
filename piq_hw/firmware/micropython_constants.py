"""The MicroPython package's constants and records, from their Python declarations."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from piq_hw.formats.caches import CACHE_FORMATS
from piq_hw.inference.c_tokenizer import pipeline, tables
from piq_hw.runtime import layout
from piq_hw.runtime.header import shared_numbers

_UNUSED = ("CRC_TABLE", "CENTRED_POSITIONS")
_STRUCT_LETTERS = {"uint32": "I", "int32": "i", "int8": "b", "float32": "f"}


def generated_module() -> str:
    values = {name: _bits(value) for name, value in shared_numbers().items() if name not in _UNUSED}
    values |= {f"ACTIVATION_{name.upper()}": i for i, name in enumerate(layout.ACTIVATIONS)}
    values |= {"MODEL_SLOTS": layout.MODEL_SLOTS, "LAYER_SLOTS": layout.LAYER_SLOTS}
    values |= {"HEADER_BYTES": layout.HEADER.itemsize, "PAGE_BYTES": layout.PAGE.itemsize}
    values["HEADER_FIELDS"] = header = tuple(_fields(layout.HEADER))
    values["UNCHECKED_BYTES"] = 4 + next(offset for name, _, offset in header if name == "checksum")
    values["TENSOR_FIELDS"] = tuple(_fields(layout.TENSOR))
    values["CACHES"] = tuple(CACHE_FORMATS)
    values["TOKENIZER_VERSION"] = tables.VERSION
    values |= {"TOKENIZER_SETTINGS": tables.SETTINGS, "TOKENIZER_ARRAYS": tables.ARRAYS}
    for choices in (pipeline.Normalizer, pipeline.Metaspace, pipeline.Splitter):
        values |= {f"{choices.__name__.upper()}_{each.name}": each.value for each in choices}
    return (
        '"""Generated from the Python catalogue by scripts/update-generated.\n\n'
        'A float32 is given by its bits, since MicroPython may not read a decimal exactly.\n"""\n'
        "\n# ruff: noqa: E501\n# fmt: off\n"
    ) + "".join(f"{name} = {value!r}\n" for name, value in values.items())


def _bits(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_bits, value))
    return int(np.float32(value).view(np.uint32)) if isinstance(value, float) else value


def _fields(record: np.dtype[np.void]) -> Iterator[tuple[str, str, int]]:
    """Each one's name, format for `struct` and offset."""
    for name, (field, offset, *_) in (record.fields or {}).items():
        if name != "reserved":
            count = "".join(map(str, field.shape))
            yield name, f"<{count}{_STRUCT_LETTERS[field.base.name]}", offset


if __name__ == "__main__":
    sys.stdout.write(generated_module())
