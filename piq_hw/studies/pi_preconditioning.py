"""Weights times 4 / pi before llama.cpp's Q2_K, on a real model."""

import math

from piq_hw.studies._comparison import Comparison
from piq_hw.studies._methods import k_quant
from piq_hw.studies._study import Result, Settings
from piq_hw.toolchain.programs import require_module

_FACTORS = (
    ("Q2_K", "no factor", 1, 1),
    ("x 4/pi, as proposed", "the factor left in", 4 / math.pi, 1),
    ("x 4/pi, undone", "its inverse afterwards", 4 / math.pi, math.pi / 4),
    ("x 5/4, undone", "a rational factor, and its inverse", 5 / 4, 4 / 5),
)


def run(settings: Settings) -> Result:
    require_module("llama_cpp")
    comparison = Comparison(settings)
    for label, has, before, after in _FACTORS:
        comparison.quantize(label, has, k_quant("Q2_K", before, after))
    return comparison.result(
        "The blocks go through llama.cpp's quantizer, without an importance matrix. It fits each "
        "block's own scale, so a factor that is undone changes only how that scale rounds."
    )
