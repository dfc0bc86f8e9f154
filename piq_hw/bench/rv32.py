"""RV32 instructions a weight in the emulator, beside a plain int8 loop built by the same compiler.

Ours include the input's rounding, tables, scales and all else. The loop has none of these.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator

from piq_hw.bench._measure import Figure, Settings
from piq_hw.errors import ToolError
from piq_hw.quantizers.nearest import quantize
from piq_hw.reference.functions import Floats
from piq_hw.runtime import recipe
from piq_hw.runtime.image import Entry, least_page_bytes
from piq_hw.runtime.names import REFERENCE
from piq_hw.runtime.rv32.device import Counts
from piq_hw.runtime.rv32.emulator import Emulator
from piq_hw.runtime.rv32.product import Rv32Product
from piq_hw.runtime.rv32.program import compile_program, runtime_program
from piq_hw.runtime.rv32.stack import worst_stack_bytes
from piq_hw.tensor import QuantizedTensor

_ROWS, _COLUMNS = 576, 1536
_GOALS = {"piq2": 1.5, "ternary": 1.5, "piq3": 2.5, "piq6": 4.5}
_OTHERS = ("piq4", "piq8", "nf3", "nf4")
_PAGE_BYTES = (8 << 10, 128 << 10)
_UNIT, _BASIS = "instructions a weight", "counted"


def run(settings: Settings) -> Iterator[Figure]:
    random = np.random.default_rng(0)
    weights = random.standard_normal((_ROWS, _COLUMNS), np.float32)
    x = random.standard_normal(_COLUMNS, np.float32)
    yield Figure("plain int8 loop", _count_loop(random) / weights.size, _UNIT, _BASIS)
    for format in (*_GOALS, *_OTHERS):
        tensor, goal = quantize(weights, format), _GOALS.get(format)
        whole = _count(tensor, x, None, 1).instructions / weights.size
        yield Figure(format, whole, _UNIT, _BASIS, f"{goal} or less" if goal else "")
        if goal:
            yield from _paged(tensor, x)
    program = runtime_program()
    yield Figure("code and constants", program.size / 1024, "KiB", _BASIS, "64 or less")
    yield Figure(
        "worst stack", worst_stack_bytes(program, "device_generate"), "bytes", "call graph"
    )


def _paged(tensor: QuantizedTensor, x: Floats) -> Iterator[Figure]:
    """The pages are in memory, so no checksum counts."""
    least = least_page_bytes([Entry(tensor.shape, tensor.format, lambda: tensor)])
    for size in (max(size, least) for size in _PAGE_BYTES):
        counts = _count(tensor, x, size, 2)
        case = f"{tensor.format.name}, pages of {size / 1024:g} KiB"
        for cores, count in (("both", counts.instructions), ("busier", counts.serial_instructions)):
            name = f"{case}, {cores} of two cores"
            yield Figure(name, count / (_ROWS * _COLUMNS), _UNIT, _BASIS)


def _count(tensor: QuantizedTensor, x: Floats, page_bytes: int | None, cores: int) -> Counts:
    product = Rv32Product(tensor, page_bytes)
    if product(x, cores).tobytes() != tensor.matvec(x, backend=REFERENCE).tobytes():
        raise ToolError(f"{tensor.format.name} on rv32 differs from the reference.")
    return product.counts


def _count_loop(random: Generator) -> int:
    source = Path(__file__).with_name("_int8_loop.c")
    emulator = Emulator(compile_program([*recipe.FLAGS, str(source)]), {})
    weights, x = (
        random.integers(-127, 128, size, np.int8) for size in ((_ROWS, _COLUMNS), _COLUMNS)
    )
    y, *given = (emulator.window(size) for size in (4 * _ROWS, weights.size, x.size))
    for buffer, values in zip(given, (weights, x), strict=True):
        buffer.data[:] = values.reshape(-1).view(np.uint8)
    emulator.call("multiply", y.address, *(buffer.address for buffer in given), _ROWS, _COLUMNS)
    if not np.array_equal(y.data.view(np.int32), weights.astype(np.int32) @ x):
        raise ToolError("the plain loop gave a wrong product.")
    return emulator.instructions
