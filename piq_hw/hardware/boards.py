"""The engine and the buses that suit a board."""

import math
from fractions import Fraction
from typing import Any

from piq_hw.errors import InputError
from piq_hw.formats.catalogue import BLOCK, Format, get_format
from piq_hw.hardware.accelerator import MAX_PORT_BYTES, MAX_PORTS, Accelerator
from piq_hw.hardware.design import (
    DEFAULT_LANES,
    DEFAULT_MAX_COLUMNS,
    MAX_LANES,
    ROW_TILE,
    TILES,
    Design,
    ceil_div,
    default_datapath,
    design_engine,
    power_of_two_from,
)
from piq_hw.targets.loading import TargetLike, load_fpga_target
from piq_hw.targets.schema import FpgaTarget, Memory

_LANES_PER_SCALER = 160
"""A row of 576 has three scales and needs one for 192. Some slack shortens each job's end."""
_MAX_PERIOD_BEATS = 1 << 12


def choose_design(
    format: str | Format,
    *,
    target: TargetLike | None = None,
    on_chip: bool = False,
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
    if on_chip and board is None:
        raise InputError("on-chip weights need a target, which says how much RAM there is.")
    if lanes is None:
        rate = bus_bytes(board, on_chip) if board else None
        lanes = _lanes_to_keep_up(rate, chosen, datapath) if rate else DEFAULT_LANES
    if max_columns is None:
        max_columns = default_max_columns(board)
    return design_engine(
        chosen,
        lanes,
        tile=tile,
        scalers=scalers,
        max_columns=max_columns,
        datapath=datapath,
        lanes_per_scaler=_LANES_PER_SCALER if board else BLOCK,
    )


def choose_accelerator(
    format: str | Format, *, target: TargetLike | None = None, on_chip: bool = False, **sizes: Any
) -> Accelerator:
    engine = choose_design(format, target=target, on_chip=on_chip, **sizes)
    return accelerator_for(engine, target, on_chip)


def accelerator_for(
    design: Design | Accelerator, target: TargetLike | None = None, on_chip: bool = False
) -> Accelerator:
    """An engine with a target's buses. Without a target, one port is as wide as its words."""
    if isinstance(design, Accelerator):
        return design
    if target is None:
        return Accelerator(design, *_ports(Fraction(design.word_bytes)))
    board = load_fpga_target(target)
    memory, rate = weight_memory(board, on_chip), bus_bytes(board, on_chip)
    ports, port_bytes = _ports(rate, memory.ports, memory.port_bytes)
    return Accelerator(
        design,
        ports,
        port_bytes,
        latency=_cycles(board, memory.latency_ns),
        cycles_per_beat=(ports * port_bytes / rate).limit_denominator(_MAX_PERIOD_BEATS),
        vector_latency=_cycles(board, (board.vectors or board.memory).latency_ns),
        vector_capacity=board.vectors.bytes if board.vectors else None,
        address_bits=board.fpga.address_bits,
    )


def default_max_columns(target: FpgaTarget | None) -> int:
    return (target and target.fpga.max_columns) or DEFAULT_MAX_COLUMNS


def weight_memory(target: FpgaTarget, on_chip: bool) -> Memory:
    if not on_chip:
        return target.memory
    if target.on_chip is None:
        raise InputError(f"{target.name} has no [on_chip] memory. Add one, or leave out --on-chip.")
    return target.on_chip


def bus_bytes(target: FpgaTarget, on_chip: bool = False) -> Fraction:
    """What the memory and its ports deliver in one of the accelerator's cycles."""
    memory = weight_memory(target, on_chip)
    rate = Fraction(str(memory.megabytes_per_second)) / Fraction(str(target.fpga.clock_mhz))
    return min(rate, Fraction(math.prod(_ports(rate, memory.ports, memory.port_bytes))))


def _ports(
    rate: Fraction, ports: int | None = None, port_bytes: int | None = None
) -> tuple[int, int]:
    """What is not given is the least that carries `rate` bytes a cycle."""
    wanted = power_of_two_from(math.ceil(rate))
    port_bytes = port_bytes or min(ceil_div(wanted, ports or 1), MAX_PORT_BYTES)
    return ports or min(ceil_div(wanted, port_bytes), MAX_PORTS), port_bytes


def _cycles(target: FpgaTarget, nanoseconds: float) -> int:
    cycles = Fraction(str(nanoseconds)) * Fraction(str(target.fpga.clock_mhz)) / 1000
    return max(1, math.ceil(cycles))


def _lanes_to_keep_up(bytes_per_cycle: Fraction, format: Format, datapath: str) -> int:
    bits = 8 * bytes_per_cycle
    # Trits fill the words of the narrowest tile badly, which would slow the memory down.
    tiles: tuple[int, ...] = TILES[:-1] if format.is_ternary else TILES
    if datapath != "tables":
        tiles = (ROW_TILE,)
    singles = (Design(format, tile, 1, datapath=datapath) for tile in tiles)
    lanes = min(math.ceil(bits / single.slice_bits) * single.lanes for single in singles)
    return min(round(lanes), MAX_LANES)
