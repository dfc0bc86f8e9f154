"""What the engine is made of. Each function follows a file of `piq_hw.rtl`."""

from piq_hw.cost.circuits import Circuits
from piq_hw.formats.catalogue import BLOCK
from piq_hw.hardware.design import CODEBOOK_LEVELS, SCALE_BITS, Design, ceil_div

# Bits of each value.
_TILE_DOT, _BLOCK_DOT, _BLOCK_SUM, _PRODUCT, _SHIFTED = 21, 24, 17, 37, 43
_QUEUE_DEPTH = 256
_BOOTH_ROWS = 6
_SCALER_DSPS = {"xc7": 1, "ecp5": 2, "gowin": 3, "ice40": 2}
"""For 25 x 15 bits."""
_DSPS_HOLD_REGISTERS = ("xc7", "ice40")


def add_engine(tally: Circuits, design: Design) -> None:
    if design.by_rows:
        tally.state(45 + 3 * _bits(design.max_tiles))
        _tile_buffer(tally, design)
        (_multipliers if design.has_codebook else _adders)(tally, design)
        _row_scalers(tally, design)
        return
    tally.state(85 + 5 * _bits(design.max_tiles))
    for stage in (_tables, _block_dots, _queue, _scalers):
        stage(tally, design)


def _bits(count: int) -> int:
    return (count - 1).bit_length()


def _row_sum(design: Design) -> int:
    return 56 + _bits(design.max_columns)


def _tables(tally: Circuits, design: Design) -> None:
    tables, entry = design.tables, 8 + design.group.bit_length()
    tally.registered_ram(8 * tables, design.max_tiles << _bits(design.group))
    tally.signed_adders += tables * entry
    tally.registers += tables * entry + design.slices * (design.slice_bits + tables)
    if design.digits.only_odd:
        tally.choice(2, tables * entry)
        tally.adders += 10 * (tables - 1) + _BLOCK_SUM
        tally.registers += 21 * tables + _BLOCK_SUM
        tally.lut_ram(_BLOCK_SUM, design.max_columns // BLOCK)

    size = (entry - design.digits.only_odd, 2 << design.address_bits)
    shared, left_over = divmod(design.slices, 3)
    tally.lut_ram(*size, tables * shared, readers=3)
    tally.lut_ram(*size, tables, readers=left_over)

    tree = design.slices * (tables - 1) * (entry + 2)
    three_way = tally.family == "xc7"
    tally.signed_adders += tree * (0.7 if three_way else 1)
    tally.registers += tree * (1.45 if three_way else 1.15)


def _block_dots(tally: Circuits, design: Design) -> None:
    slices, bits = design.slices, design.accumulators * _BLOCK_DOT
    tally.signed_adders += slices * _TILE_DOT
    if design.digits.radix == 3 and tally.family != "xc7":
        tally.adders += slices * _TILE_DOT
    tally.registers += slices * _TILE_DOT * (design.fold + 3) / 2 + bits
    tally.registers += (design.tree_levels + 4) * (8 + _bits(design.max_tiles))
    tally.adders += bits
    if tally.family != "xc7":
        tally.choice(design.fold, bits)
    tally.lut_ram(bits, design.max_panel_sets << _bits(design.fold))


def _queue(tally: Circuits, design: Design) -> None:
    word, entry = design.tile * design.slices, SCALE_BITS * design.accumulators
    place = 3 + _bits(design.max_columns // BLOCK)
    tally.registers += word + entry
    tally.choice(word // entry, entry)
    tally.registered_ram(entry, _QUEUE_DEPTH)
    tally.registered_ram(design.accumulators * _BLOCK_DOT + place, _QUEUE_DEPTH)
    tally.choice(design.accumulators // design.scalers, design.scalers * (_BLOCK_DOT + SCALE_BITS))


def _scalers(tally: Circuits, design: Design) -> None:
    count, row_sum = design.scalers, _row_sum(design)
    tally.booth_rows += count * _BOOTH_ROWS * (_BLOCK_DOT + 2)
    tally.choice(4, count * _SHIFTED)
    tally.signed_adders += count * (row_sum + _BLOCK_DOT * design.digits.only_odd)
    tally.control += count * 20
    tally.registers += 100 + count * (2 * row_sum + 4 * _SHIFTED + 560)
    ram = tally.registered_ram if design.scaler_turns > 1 else tally.block_ram
    ram(count * row_sum, design.max_panel_sets * design.scaler_turns)


def _tile_buffer(tally: Circuits, design: Design) -> None:
    tally.block_ram(8 * design.tables, design.max_tiles, design.group)
    tally.adders += 10 * (design.tables - 1) + _BLOCK_SUM
    tally.registers += 10 * (design.tables - 1) + 3 * _BLOCK_SUM
    tally.lut_ram(_BLOCK_SUM - 1, design.max_columns // BLOCK)


def _adders(tally: Circuits, design: Design) -> None:
    slices, pairs = design.slices, design.tile // 2
    adders = 9 * pairs + 11 * (pairs - 1) + _TILE_DOT + _BLOCK_DOT
    tally.adders += slices * adders
    tally.registers += slices * (adders + design.tile)
    # iCE40 has a spare pin for the choice that follows an adder.
    tally.choice(2, slices * pairs * (8 if tally.family == "ice40" else 17))


def _multipliers(tally: Circuits, design: Design) -> None:
    slices, each = design.slices, design.slice_multipliers
    tally.dsps += slices * each
    if tally.family not in _DSPS_HOLD_REGISTERS:
        tally.registers += slices * each * 34
    tally.lut_ram(8, CODEBOOK_LEVELS, slices * each)
    tally.choice(design.fold, 8 * each * (slices + 1))
    tally.choice(2, slices * (6 * design.tile + 8 * each))
    adders = slices * (18 * (each - 1) + _BLOCK_DOT)
    tally.adders += adders
    tally.registers += adders + slices * 15 * design.tile + 8 * each


def _row_scalers(tally: Circuits, design: Design) -> None:
    count, row_sum, held = design.scalers, _row_sum(design), _BLOCK_DOT + SCALE_BITS
    tally.registers += design.slices * held
    if tally.family == "xc7" and design.scaler_turns > 3:  # the ring goes into shift registers
        tally.registers += count * row_sum
        tally.ram_luts += count * row_sum * ceil_div(design.scaler_turns - 1, 32)
    else:
        tally.registers += design.slices * row_sum
    tally.choice(2, (design.slices - count) * held + count * 2 * row_sum)
    dsps = _SCALER_DSPS[tally.family]
    tally.dsps += count * dsps
    tally.adders += count * 22 * (dsps > 1)
    if tally.family not in _DSPS_HOLD_REGISTERS:
        tally.registers += count * 2 * _PRODUCT
    tally.choice(4, count * (15 + _PRODUCT + 15))
    tally.adders += count * (12 + _BLOCK_DOT + row_sum)
    tally.registers += 20 + count * (2 * row_sum + 40)
