"""The width of each value that passes between these datapaths' stages."""

from amaranth import Shape
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from piq_hw.formats.catalogue import BLOCK
from piq_hw.hardware.design import ROW_TILE, Design
from piq_hw.rtl.shapes import ACTIVATION

WITHIN_BITS = (BLOCK // ROW_TILE - 1).bit_length()
"""The low bits of a tile's number, which count the tiles after it in its block."""

SLOT = data.StructLayout({"valid": 1, "first_plane": 1, "last_plane": 1})
"""What a word of codes is."""


def activation_sum(count: int) -> Shape:
    return Shape.cast(range(-ACTIVATION * count, ACTIVATION * count))


def dot(count: int) -> Shape:
    """For `count` products of two int8."""
    return Shape.cast(range(-(ACTIVATION**2) * count, ACTIVATION**2 * count + 1))


def tile_number(design: Design) -> Shape:
    return Shape.cast(range(design.max_tiles))


def block_number(design: Design) -> Shape:
    return Shape.cast(range(design.max_columns // BLOCK))


def dots_signature(design: Design) -> dict[str, wiring.Member]:
    """The ports of what makes block dots, of which there are two kinds.

    `slot` and `tile` describe `word`, and `activations` shows `read_tile` a cycle later. `dots`
    are whole from `design.dot_cycles` + 1 cycles after a block's last word, until `clear`.
    """
    return {
        "word": In(design.slices * design.tile),
        "slot": In(SLOT),
        "tile": In(tile_number(design)),
        "read_tile": Out(tile_number(design)),
        "activations": In(8 * design.tile),
        "clear": In(1),
        "dots": Out(dot(BLOCK)).array(design.slices),
    }
