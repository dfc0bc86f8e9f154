"""The engine that suits a board, and how the board's memory feeds it."""

import math
from fractions import Fraction

from piq_hw.cost.cycles import WordSupply
from piq_hw.formats.catalogue import BLOCK, Format, get_format
from piq_hw.hardware.design import (
    DEFAULT_LANES,
    DEFAULT_MAX_COLUMNS,
    MAX_LANES,
    ROW_TILE,
    TILES,
    Design,
    default_datapath,
    design_engine,
)
from piq_hw.targets.loading import TargetLike, load_fpga_target
from piq_hw.targets.schema import FpgaTarget

_LANES_PER_SCALER = 192
"""Keeps up with short last blocks: a row of 576 has three scales."""
_MAX_PERIOD_WORDS = 1 << 16


def choose_design(
    format: str | Format,
    *,
    target: TargetLike | None = None,
    family: str | None = None,
    datapath: str | None = None,
    lanes: int | None = None,
    tile: int | None = None,
    scalers: int | None = None,
    max_columns: int | None = None,
) -> Design:
    """An engine for `format`. A target's has the fewest lanes that keep up with its memory.

    The datapath suits the format and the part: the target's, or one of `family`.
    """
    chosen = get_format(format)
    board = None if target is None else load_fpga_target(target)
    datapath = datapath or default_datapath(chosen, board.fpga.family if board else family)
    if lanes is None:
        lanes = _lanes_to_keep_up(board, chosen, datapath) if board else DEFAULT_LANES
    if max_columns is None:
        max_columns = (board and board.fpga.max_columns) or DEFAULT_MAX_COLUMNS
    return design_engine(
        chosen,
        lanes,
        tile=tile,
        scalers=scalers,
        max_columns=max_columns,
        datapath=datapath,
        lanes_per_scaler=_LANES_PER_SCALER if board else BLOCK,
    )


def bus_bytes(target: FpgaTarget) -> Fraction:
    """What the memory delivers in one of the engine's cycles."""
    return Fraction(str(target.memory.megabytes_per_second)) / Fraction(str(target.fpga.clock_mhz))


def word_supply(target: FpgaTarget, design: Design) -> WordSupply:
    period = (design.word_bytes / bus_bytes(target)).limit_denominator(_MAX_PERIOD_WORDS)
    latency = Fraction(str(target.memory.latency_ns)) * Fraction(str(target.fpga.clock_mhz)) / 1000
    return WordSupply(period, math.ceil(latency))


def _lanes_to_keep_up(target: FpgaTarget, format: Format, datapath: str) -> int:
    bits = 8 * bus_bytes(target)
    # Trits fill the words of the narrowest tile badly, which would slow the memory down.
    tiles = TILES[:-1] if format.is_ternary else TILES
    if datapath != "tables":
        tiles = (ROW_TILE,)
    singles = (Design(format, tile, 1, datapath=datapath) for tile in tiles)
    lanes = min(math.ceil(bits / single.slice_bits) * single.lanes for single in singles)
    return min(round(lanes), MAX_LANES)
