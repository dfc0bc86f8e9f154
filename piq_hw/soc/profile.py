"""The core's simulated cycles, by the parts that the estimate has."""

from collections import Counter
from collections.abc import Mapping
from fnmatch import fnmatchcase

from piq_hw.cost.standalone import ACTIVATION, ATTENTION, NORMS, PRODUCTS, REST, ROUNDING, SCALING

# The program's functions. The first part that names one has it.
_FUNCTIONS = {
    None: "piq_sha256* add_byte add_block print* read_key on_logits on_text main continue_text",
    ROUNDING: "*round_input round_in_hardware round_vector scalar_round *hadamard times",
    PRODUCTS: "piq_fpga_* multiply_for_runtime run finish lay_columns take_sums *_register",
    SCALING: "piq_multiply_rounded accelerate add*",
    NORMS: "normalize*",
    ATTENTION: "*attend* shares *remember* finish_head rotate* piq_head_cache_of",
    ACTIVATION: "activate*",
    REST: "*",
}


def cycles_by_part(by_function: Mapping[str, int]) -> dict[str, int]:
    """Hashing the logits and printing are no part of a token."""
    totals = Counter[str | None]()
    for function, cycles in by_function.items():
        totals[_part_of(function.partition(".")[0])] += cycles
    return {part: totals[part] for part in _FUNCTIONS if part}


def _part_of(function: str) -> str | None:
    return next(
        part
        for part, patterns in _FUNCTIONS.items()
        if any(fnmatchcase(function, pattern) for pattern in patterns.split())
    )
