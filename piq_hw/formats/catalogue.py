"""The weight formats and the constants of the arithmetic, as data."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from piq_hw.errors import InputError, unknown_name

BLOCK = 256
"""Weights that share one scale."""
SCALE_BYTES = 2
SCALE_SPAN = 13
"""Binary orders that the scales of one row may cover: exponents differ by 12 at most."""
EXPONENTS = range(-126, 101)
"""A tensor's exponent keeps 2^exponent, and every weight, within float32."""
MAX_COLUMNS = 32_768
MAX_ROWS = 1 << 20
ACTIVATION_MAX = 127

MID_RISE_SUFFIX = "-mid"
DEFAULT_FORMAT = "piq3"
DEFAULT_HEAD_FORMAT = "piq6"

CONSTANTS = {
    "pi": math.pi,
    "e": math.e,
    "phi": (1 + math.sqrt(5)) / 2,
    "sqrt2": math.sqrt(2),
    "ln2": math.log(2),
}
"""Under the plain formula, a scale is alpha x constant / k."""
K_RANGE = range(2, 9)


@dataclass(frozen=True)
class Format:
    """A weight is its code's level x its block's scale."""

    name: str
    code_min: int
    code_max: int
    pack_codes: int
    """`pack_codes` codes take `pack_bits` bits."""
    pack_bits: int
    mid_rise: bool = False
    method: Literal["searched", "absmean", "plain"] = "searched"
    """How scales are chosen when the user does not say."""
    default_k: int = 4
    codebook: tuple[int, ...] | None = None
    """The rising int8 levels of the codes from `code_min` up, if they are not evenly spaced."""

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def level_offset(self) -> float:
        """What is added to a code before it is scaled."""
        return 0.5 if self.mid_rise else 0.0

    @property
    def levels(self) -> tuple[float, ...]:
        """Those of the codes from `code_min` up."""
        codes = range(self.code_min, self.code_max + 1)
        return self.codebook or tuple(code + self.level_offset for code in codes)

    @property
    def mean_step(self) -> float:
        """Between neighbouring levels: 1, but for a codebook."""
        return (self.levels[-1] - self.levels[0]) / (self.code_max - self.code_min)

    @property
    def allows_mid_rise(self) -> bool:
        return not (self.is_ternary or self.codebook)

    @property
    def bits_per_weight(self) -> float:
        """With the scale, in a row of one whole block."""
        return 8 * self.matrix_bytes(1, BLOCK) / BLOCK

    @property
    def is_ternary(self) -> bool:
        return self.code_max - self.code_min == 2

    def row_bytes(self, columns: int) -> int:
        """Bytes of one row's packed codes."""
        return -(-(-(-columns // self.pack_codes) * self.pack_bits) // 8)

    def matrix_bytes(self, rows: int, columns: int) -> int:
        """Bytes of a matrix's codes and scales."""
        return rows * (self.row_bytes(columns) + SCALE_BYTES * block_count(columns))


def _uniform(bits: int, default_k: int) -> Format:
    half = 1 << bits - 1
    return Format(f"piq{bits}", -half, half - 1, 1, bits, default_k=default_k)


# NormalFloat (QLoRA, arXiv 2305.14314): quantiles of the normal distribution, as 127ths.
_NF3 = (-127, -61, -28, 0, 20, 43, 71, 127)
_NF4 = (-127, -88, -67, -50, -36, -23, -12, 0, 10, 20, 31, 43, 56, 71, 92, 127)


def _mirrored(*positive: int) -> tuple[int, ...]:
    return (*(-level for level in reversed(positive)), *positive)


# A test derives these from `product_optimal`: Lloyd-Max, and the product quantizer at this rho.
PRODUCT_RHO = 0.9
_LLOYD3 = _mirrored(14, 45, 79, 127)
_LLOYD4 = _mirrored(6, 18, 31, 44, 58, 75, 96, 127)
_PRODUCT3 = _mirrored(20, 54, 86, 127)
_PRODUCT4 = _mirrored(10, 26, 40, 53, 67, 82, 100, 127)

FORMATS = {
    entry.name: entry
    for entry in (
        _uniform(2, default_k=3),
        _uniform(3, default_k=4),
        _uniform(4, default_k=8),
        _uniform(6, default_k=8),
        _uniform(8, default_k=8),
        Format("ternary", -1, 1, 1, 2, method="absmean"),
        Format("ternary5", -1, 1, 5, 8, method="absmean"),
        Format("pi-ternary", -1, 1, 1, 2, method="plain"),
        Format("nf3", -4, 3, 1, 3, codebook=_NF3),
        Format("nf4", -8, 7, 1, 4, default_k=8, codebook=_NF4),
        Format("lloyd3", -4, 3, 1, 3, codebook=_LLOYD3),
        Format("lloyd4", -8, 7, 1, 4, default_k=8, codebook=_LLOYD4),
        Format("product3", -4, 3, 1, 3, codebook=_PRODUCT3),
        Format("product4", -8, 7, 1, 4, default_k=8, codebook=_PRODUCT4),
    )
}


def get_format(name: str | Format, mid_rise: bool = False) -> Format:
    """Look a format up, in any letter case. `piq3-mid` is `piq3` on the mid-rise grid."""
    if isinstance(name, Format):
        found = name
    else:
        base = name.lower().removesuffix(MID_RISE_SUFFIX)
        if base not in FORMATS:
            raise unknown_name("format", name, FORMATS)
        found, mid_rise = FORMATS[base], mid_rise or base != name.lower()
    if not mid_rise or found.mid_rise:
        return found
    if not found.allows_mid_rise:
        raise InputError(f"{found.name} has no mid-rise grid. Use a piq format, such as piq2-mid.")
    return replace(found, name=found.name + MID_RISE_SUFFIX, mid_rise=True)


def list_formats() -> list[Format]:
    """Every format, each followed by its mid-rise twin if it has one."""
    return [
        get_format(entry, mid_rise)
        for entry in FORMATS.values()
        for mid_rise in ((False, True) if entry.allows_mid_rise else (False,))
    ]


def block_count(columns: int) -> int:
    return -(-columns // BLOCK)


def check_shape(name: str, rows: int, columns: int) -> None:
    """Refuse a matrix that is empty or past the limits."""
    if not (1 <= rows <= MAX_ROWS and 1 <= columns <= MAX_COLUMNS):
        raise InputError(
            f"{name} is {rows}x{columns}. A matrix may have 1 to {MAX_ROWS:,} rows "
            f"and 1 to {MAX_COLUMNS:,} columns."
        )
