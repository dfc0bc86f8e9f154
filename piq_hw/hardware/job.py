"""One matrix-vector product, as a given engine sees it."""

from dataclasses import dataclass
from functools import cached_property

from piq_hw.errors import InputError
from piq_hw.formats.catalogue import SCALE_BYTES, Format, block_count, check_shape
from piq_hw.hardware.design import CODEBOOK_LEVELS, SUM_FRACTION_BITS, Design, ceil_div

JOB_FIELDS = {
    "last_bundle": 20,
    "last_tile": 12,
    "planes": 4,
    "offset": 1,
    "codebook": 1,
    "reserved": 2,
}
"""Widths of the fields of a job word, from bit 0 up."""
JOB_BITS = sum(JOB_FIELDS.values())


def pack_job(**fields: int) -> int:
    word = 0
    for name, width in reversed(JOB_FIELDS.items()):
        word = word << width | fields.get(name, 0)
    return word


@dataclass(frozen=True)
class Job:
    design: Design
    format: Format
    rows: int
    columns: int

    def __post_init__(self) -> None:
        check_shape("the matrix", self.rows, self.columns)
        if self.columns > self.design.max_columns:
            raise InputError(
                f"a row of {self.columns:,} weights is longer than this engine's "
                f"{self.design.max_columns:,}. Build it with a larger --max-columns."
            )

    @cached_property
    def planes(self) -> int:
        return max(self.design.planes_for(self.format), self.design.fold)

    @property
    def offset(self) -> bool:
        """Whether the engine takes 1 from each weight's digits, to make them even."""
        return self.design.digits.only_odd and not self.format.mid_rise

    @property
    def codebook_words(self) -> int:
        """Those at the head of the weights."""
        return CODEBOOK_LEVELS * self.design.looks_up(self.format)

    @property
    def sum_exponent(self) -> int:
        """A row's exact sum is the engine's integer x 2 to this power."""
        return -SUM_FRACTION_BITS - self.design.digits.doubles(self.format)

    @cached_property
    def tiles(self) -> int:
        return ceil_div(self.columns, self.design.tile)

    @cached_property
    def blocks(self) -> int:
        return block_count(self.columns)

    @property
    def short_tiles(self) -> int:
        """Tiles of a row's last block. It is sent first, which lets the scalers catch up."""
        return self.tiles - (self.blocks - 1) * self.design.tiles_per_block

    @cached_property
    def bundles(self) -> int:
        return ceil_div(self.rows, self.design.bundle_rows)

    @cached_property
    def panel_bundles(self) -> int:
        return self.design.panel_bundles(self.planes)

    @property
    def panels(self) -> int:
        return ceil_div(self.bundles, self.panel_bundles)

    @property
    def first_panel_bundles(self) -> int:
        """The first panel is the short one."""
        return (self.bundles - 1) % self.panel_bundles + 1

    @property
    def word(self) -> int:
        return pack_job(
            last_bundle=self.bundles - 1,
            last_tile=self.tiles - 1,
            planes=self.planes,
            offset=self.offset,
            codebook=self.codebook_words > 0,
        )

    @property
    def activation_beats(self) -> int:
        return self.tiles * self.design.group

    @property
    def weight_words(self) -> int:
        sets = self.bundles * self.design.bundle_sets
        scale_words = sets // self.design.sets_per_scale_word * self.blocks
        return self.codebook_words + sets * self.tiles * self.planes + scale_words

    @property
    def sum_beats(self) -> int:
        return self.bundles * self.design.bundle_rows // self.design.scalers

    @property
    def stream_bytes(self) -> int:
        return self.weight_words * self.design.word_bytes

    @property
    def payload_bytes(self) -> int:
        """The codes and scales among `stream_bytes`; the rest is padding."""
        design = self.design
        digits = self.rows * self.columns * design.planes_for(self.format)
        codes = ceil_div(digits * design.slice_bits, 8 * design.tile)
        return codes + self.rows * self.blocks * SCALE_BYTES
