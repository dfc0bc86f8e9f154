"""An engine's build-time parameters, and every dimension that follows from them."""

from dataclasses import dataclass, replace
from functools import cached_property

from piq_hw.errors import InputError, unknown_name
from piq_hw.formats.catalogue import BLOCK, MAX_COLUMNS, Format, get_format
from piq_hw.hardware.digits import BITS, TRITS, Digits, Step

DATAPATHS = ("tables", "adders", "multipliers")
TILES = (64, 32, 16)
ROW_TILE = 16
"""The tile of adders and multipliers: a word then holds one scale for each of its rows."""
CODEBOOK_LEVELS = 16
MAX_LANES = 2048
DEFAULT_LANES = 64
DEFAULT_MAX_COLUMNS = 8192

SCALE_BITS = 16
SUM_BITS = 72
SUM_FRACTION_BITS = 24
"""Sums count in the smallest float16, 2^-24."""
BUNDLE_SETS = 4
"""Sets of rows in a bundle. Four keep two visits to an accumulator four cycles apart."""
_CODEBOOK_PLANES = (CODEBOOK_LEVELS - 1).bit_length()
_ROWS_PER_SCALER = 8
"""For adders and multipliers: their scales take about as long as a block of 64 columns."""
_SLICES_PER_SCALER = 4
"""A scaler takes about the LUTs that this many slices take whatever their width."""
_MAX_SCALERS = (1 << 16) // SUM_BITS
"""Verilog promises no vector of more than 2^16 bits, and Amaranth writes none."""


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def round_up(count: int, step: int) -> int:
    return count + -count % step


def power_of_two_from(least: int) -> int:
    return 1 << (least - 1).bit_length()


@dataclass(frozen=True)
class Design:
    """An engine sized for `format`. It runs every other format too."""

    format: Format
    tile: int
    """Columns whose activations are tabulated at a time."""
    slices: int
    """Rows that one word serves. Those rows are a set."""
    scalers: int = 1
    max_columns: int = DEFAULT_MAX_COLUMNS
    datapath: str = "tables"

    def __post_init__(self) -> None:
        if self.datapath not in DATAPATHS:
            raise unknown_name("datapath", self.datapath, DATAPATHS)
        if self.by_rows and self.tile != ROW_TILE:
            raise InputError(
                f"the tile of {self.datapath} is {ROW_TILE} columns, not {self.tile}. "
                "Leave out --tile, or give --datapath tables."
            )
        if self.tile not in TILES:
            raise InputError(f"a tile is 16, 32 or 64 columns, not {self.tile}.")
        if not 0 < self.lanes < 2 * MAX_LANES:
            raise InputError(f"an engine has 1 to {MAX_LANES} lanes, not {self.lanes:.0f}.")
        if self.scalers not in self.scaler_choices:
            choices = ", ".join(map(str, self.scaler_choices))
            raise InputError(
                f"this engine cannot have {self.scalers} scalers. Choose from {choices}."
            )
        if not (2 * BLOCK <= self.max_columns <= MAX_COLUMNS and self.max_columns.bit_count() == 1):
            raise InputError(
                f"the longest row must be a power of two from {2 * BLOCK} to {MAX_COLUMNS}, "
                f"not {self.max_columns}."
            )

    @property
    def by_rows(self) -> bool:
        """Whether a set of rows is taken from end to end, and not in panels."""
        return self.datapath != "tables"

    @property
    def has_codebook(self) -> bool:
        return self.datapath == "multipliers"

    @cached_property
    def digits(self) -> Digits:
        return TRITS if self.format.is_ternary and not self.by_rows else BITS

    def looks_up(self, format: Format) -> bool:
        """Whether the engine finds this format's levels in its codebook."""
        return self.has_codebook and 0 < len(format.codebook or ()) <= CODEBOOK_LEVELS

    def planes_for(self, format: Format) -> int:
        if self.looks_up(format):
            return (format.code_max - format.code_min).bit_length()
        return self.digits.planes_for(format)

    @cached_property
    def native_planes(self) -> int:
        return self.planes_for(self.format)

    @property
    def lanes(self) -> float:
        """Weights of `format` multiplied in a cycle."""
        return self.tile * self.slices / self.native_planes

    @cached_property
    def tables(self) -> int:
        return ceil_div(self.tile, self.digits.max_group)

    @cached_property
    def group(self) -> int:
        """Columns of one table. Column c of a tile is in table c mod `tables`."""
        return ceil_div(self.tile, self.tables)

    @cached_property
    def walk(self) -> tuple[Step, ...]:
        return self.digits.walk(self.group)

    @cached_property
    def address_bits(self) -> int:
        return max(step.address or 0 for step in self.walk).bit_length()

    @cached_property
    def slice_bits(self) -> int:
        """A sign and an address for each table. One that lacks a column needs a bit less."""
        return self.tables * (1 + self.address_bits) - (self.tables * self.group - self.tile)

    @cached_property
    def word_bytes(self) -> int:
        return ceil_div(self.slices * self.slice_bits, 8)

    @cached_property
    def fold(self) -> int:
        """A job's fewest planes: the turns at one block accumulator, or at one multiplier."""
        if self.by_rows:
            return min(self.native_planes, _CODEBOOK_PLANES) if self.has_codebook else 1
        return max(n for n in (1, 2, 3) if self.slices % n == 0 and n <= self.native_planes)

    @property
    def accumulators(self) -> int:
        return self.slices if self.by_rows else self.slices // self.fold

    @property
    def slice_multipliers(self) -> int:
        return ceil_div(self.tile, self.fold)

    @property
    def scaler_turns(self) -> int:
        """Cycles to scale one block of a set."""
        return self.slices // self.scalers

    @property
    def dot_cycles(self) -> int:
        """For adders and multipliers: from a block's scales, at the earliest, to its dots."""
        if self.has_codebook:
            return 3 + (self.slice_multipliers - 1).bit_length() + self.fold
        return 1 + self.tile.bit_length()

    @property
    def scaler_choices(self) -> list[int]:
        most = min(self.accumulators, _MAX_SCALERS)
        return [n for n in range(1, most + 1) if self.accumulators % n == 0]

    @property
    def bundle_sets(self) -> int:
        return 1 if self.by_rows else BUNDLE_SETS

    @property
    def bundle_rows(self) -> int:
        return self.bundle_sets * self.slices

    @property
    def sets_per_scale_word(self) -> int:
        return self.tile // SCALE_BITS

    @property
    def tiles_per_block(self) -> int:
        return BLOCK // self.tile

    @property
    def max_tiles(self) -> int:
        return self.max_columns // self.tile

    @property
    def plane_range(self) -> range:
        return range(self.fold, self.digits.max_planes + 1)

    @cached_property
    def build_cycles(self) -> int:
        """The fewest cycles between needing one new tile and the next: those that fill tables."""
        return self.group if self.by_rows else len(self.walk) + 2

    def panel_bundles(self, planes: int) -> int:
        """Bundles in a full panel: the least power of two whose pass hides a build."""
        if self.by_rows:
            return 1
        return power_of_two_from(ceil_div(self.build_cycles, BUNDLE_SETS * planes))

    @property
    def max_panel_sets(self) -> int:
        return self.bundle_sets * self.panel_bundles(self.fold)

    @property
    def tree_levels(self) -> int:
        return (self.tables - 1).bit_length()

    def describe(self) -> str:
        scalers = f"{self.scalers} scaler{'s' * (self.scalers > 1)}"
        kind = f" in {self.datapath}" * self.by_rows
        return (
            f"{round(self.lanes, 1):g} lanes of {self.format.name}{kind}: "
            f"{self.slices} x {self.tile} columns, {8 * self.word_bytes}-bit words, {scalers}, "
            f"rows up to {self.max_columns:,}"
        )


def default_datapath(format: Format, family: str | None = None) -> str:
    """Tables cost least, but they hold no codebook and need LUT RAM, which iCE40 lacks."""
    if format.codebook:
        return "multipliers"
    return "adders" if family == "ice40" else "tables"


def design_engine(
    format: str | Format,
    lanes: int = DEFAULT_LANES,
    *,
    tile: int | None = None,
    scalers: int | None = None,
    max_columns: int = DEFAULT_MAX_COLUMNS,
    datapath: str | None = None,
    lanes_per_scaler: int = BLOCK,
) -> Design:
    """The smallest engine with `lanes` lanes, to the nearest whole lane, or more."""
    if not 1 <= lanes <= MAX_LANES:
        raise InputError(f"an engine has 1 to {MAX_LANES} lanes, not {lanes}.")
    chosen = get_format(format)
    datapath = datapath or default_datapath(chosen)
    narrowest = Design(chosen, ROW_TILE if tile is None else tile, 1, datapath=datapath)
    planes = narrowest.native_planes
    digits = lanes * planes - (planes - 1) // 2
    may_halve = tile is None and not narrowest.by_rows
    if narrowest.by_rows:
        tile = ROW_TILE
    elif tile is None:
        # A wide tile costs least, unless rounding up to it adds many lanes.
        snug = (n for n in TILES if 8 * n * ceil_div(digits, n) <= 9 * digits)
        tile = next(snug, TILES[-1])
    wide = Design(chosen, tile, ceil_div(digits, tile), 1, max_columns, datapath)
    layouts = [wide]
    if may_halve and tile == TILES[0]:
        # The same word as twice the slices, which more counts of scalers divide.
        layouts.append(replace(wide, tile=tile // 2, slices=2 * wide.slices))
    if scalers is not None:
        layout = next((each for each in layouts if scalers in each.scaler_choices), wide)
        return replace(layout, scalers=scalers)
    needed = wide.slices / _ROWS_PER_SCALER if wide.by_rows else wide.lanes / lanes_per_scaler
    return min(
        (_with_scalers(layout, needed) for layout in layouts),
        key=lambda design: _SLICES_PER_SCALER * design.scalers + design.slices,
    )


def _with_scalers(design: Design, needed: float) -> Design:
    choices = design.scaler_choices
    return replace(design, scalers=next((n for n in choices if n >= needed), choices[-1]))
