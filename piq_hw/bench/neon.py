"""NEON instructions a weight under QEMU, beside ggml's Q3_K built by the same compiler.

Ours include the rounding of the input, and ggml's do not.
"""

from collections.abc import Iterator

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, dequantize
from numpy.random import Generator

from piq_hw.bench._ggml_arm import q3_k_product
from piq_hw.bench._measure import Figure, Settings
from piq_hw.cost.counting.meters import CORES, Meter
from piq_hw.errors import ToolError
from piq_hw.quantizers.nearest import quantize
from piq_hw.reference.functions import Floats
from piq_hw.runtime.names import REFERENCE

# Q3_K needs rows that are multiples of 256.
_SHAPES = ((768, 768), (512, 2816))
_FORMATS = ("piq3", "piq2", "ternary")
_UNIT, _BASIS = "instructions a weight", "counted"


def run(settings: Settings) -> Iterator[Figure]:
    random = np.random.default_rng(0)
    for kernels in ("neon-sdot", "neon"):
        meter, core = Meter(kernels), CORES[kernels][1]
        for rows, columns in _SHAPES:
            weights = random.standard_normal((rows, columns), np.float32)
            x, case = random.standard_normal(columns, np.float32), f"{core}, {rows}x{columns}"
            peer = _count_q3_k(random, core, rows, x) / weights.size
            yield Figure(f"Q3_K, {case}", peer, _UNIT, _BASIS)
            for format in _FORMATS:
                tensor = quantize(weights, format)
                mnemonics, y = meter.product(tensor, x)
                if y.tobytes() != tensor.matvec(x, backend=REFERENCE).tobytes():
                    raise ToolError(f"{format} on {kernels} differs from the reference.")
                own = mnemonics.total() / weights.size
                yield Figure(f"{format}, {case}", own, _UNIT, _BASIS)
                if format == "piq3":
                    yield Figure(f"piq3 over Q3_K, {case}", own / peer, "x", _BASIS, "0.5 or less")


def _count_q3_k(random: Generator, core: str, rows: int, x: Floats) -> int:
    """On random blocks: any bytes are valid, but for the float16 scale at the end."""
    block, block_bytes = GGML_QUANT_SIZES[GGMLQuantizationType.Q3_K]
    blocks = random.integers(0, 256, (rows, len(x) // block, block_bytes), np.uint8)
    blocks[..., -2:] = np.array([0.01], "<f2").view(np.uint8)
    blocks = blocks.reshape(rows, -1)
    mnemonics, y = q3_k_product(core, blocks, x)
    expected = dequantize(blocks, GGMLQuantizationType.Q3_K) @ x
    # Rounding the input to int8 moves the result by about 0.7%.
    if not np.linalg.norm(y - expected) < 0.02 * np.linalg.norm(expected):
        raise ToolError(f"Q3_K on {core} gave a wrong product.")
    return mnemonics.total()
