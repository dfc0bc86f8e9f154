"""The C runtime's constants and record types, from their Python declarations."""

import sys
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from piq_hw.families.architecture import MAX_CONTEXT, MAX_LAYERS
from piq_hw.formats import catalogue
from piq_hw.formats.caches import CACHE_FORMATS
from piq_hw.reference import constants
from piq_hw.runtime import layout

_C_TYPES = {
    "uint32": "uint32_t",
    "int32": "int32_t",
    "int8": "int8_t",
    "uint64": "uint64_t",
    "float32": "float",
}


def shared_numbers() -> dict[str, Any]:
    shared = {
        name: getattr(catalogue, name)
        for name in ("BLOCK", "ACTIVATION_MAX", "MAX_COLUMNS", "MAX_ROWS")
    }
    shared |= {"MAX_LAYERS": MAX_LAYERS, "MAX_CONTEXT": MAX_CONTEXT}
    return shared | _numbers(constants) | _numbers(layout)


def generated_header() -> str:
    numbers = shared_numbers()
    lines = [
        "/* Generated from the Python catalogue by scripts/update-generated. */",
        "#ifndef PIQ_GENERATED_H\n#define PIQ_GENERATED_H\n\n#include <stdint.h>\n",
        *(f"#define PIQ_{name} {_literal(value)}" for name, value in numbers.items()),
        f"#define PIQ_CODED_FORMATS {_coded_formats()}",
        _enum("ACTIVATION", layout.ACTIVATIONS),
        _enum("MODEL", layout.MODEL_SLOTS),
        _enum("LAYER", layout.LAYER_SLOTS),
        _enum("OPERATION", layout.OPERATIONS),
        *c_struct("piq_header", layout.HEADER),
        *c_struct("piq_tensor", layout.TENSOR),
        *c_struct("piq_page", layout.PAGE),
        *c_struct("piq_host_request", layout.REQUEST),
        "\n#endif\n",
    ]
    return "\n".join(lines)


def _coded_formats() -> str:
    """Each a `piq_coded_format`, in the order of `piq_cache`."""
    records = []
    for format in CACHE_FORMATS.values():
        if levels := ", ".join(map(str, format.levels)):
            records.append(
                f"{{{format.bits}, {_literal(format.unit)}, {{{levels}}}, {{{levels}}}}}"
            )
    return "{" + ", ".join(records) + "}"


def _numbers(module: ModuleType) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(module).items()
        if name.isupper()
        and isinstance(value[0] if isinstance(value, tuple) else value, int | float)
    }


def _literal(value: Any) -> str:
    if isinstance(value, tuple):
        return "{" + ", ".join(map(_literal, value)) + "}"
    return f"({np.float32(value)!s}f)" if isinstance(value, float) else f"{value}u"


def _enum(prefix: str, names: Sequence[str]) -> str:
    return (
        "\nenum {\n"
        + "".join(f"    PIQ_{prefix}_{name.upper()},\n" for name in (*names, "count"))
        + "};"
    )


def c_struct(name: str, record: np.dtype[np.void]) -> Iterator[str]:
    yield "\ntypedef struct {"
    for field in record.names or ():
        length = "".join(f"[{n}]" for n in record[field].shape)
        yield f"    {_C_TYPES[record[field].base.name]} {field}{length};"
    yield f"}} {name};"


if __name__ == "__main__":
    sys.stdout.write(generated_header())
