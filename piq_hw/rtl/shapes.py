"""The width of each value that passes between the engine's stages."""

from amaranth import Shape, Value, unsigned
from amaranth.lib import data

from piq_hw.formats.catalogue import BLOCK
from piq_hw.hardware.design import SUM_FRACTION_BITS, Design
from piq_hw.hardware.digits import MAX_LEVEL
from piq_hw.hardware.job import JOB_FIELDS
from piq_hw.rtl.parts import holding

ACTIVATION = 128
"""The largest magnitude of an int8."""
LARGEST_SCALE = 65504 << SUM_FRACTION_BITS

JOB = data.StructLayout(JOB_FIELDS)


class Shapes:
    def __init__(self, design: Design) -> None:
        self._within_bits = design.tiles_per_block.bit_length() - 1
        self.tile = Shape.cast(range(design.max_tiles))
        self.block = unsigned(self.tile.width - self._within_bits)
        self.row_set = Shape.cast(range(design.max_panel_sets))

        self.entry = holding(design.group * ACTIVATION)
        self.block_sum = holding(BLOCK * ACTIVATION)
        self.tile_dot = holding(design.tile * ACTIVATION * MAX_LEVEL)
        self.block_dot = holding(BLOCK * ACTIVATION * MAX_LEVEL)
        level = MAX_LEVEL + design.digits.only_odd
        self.offset_dot = holding(BLOCK * ACTIVATION * level)
        self.row_sum = holding(design.max_columns * ACTIVATION * level * LARGEST_SCALE)

        # Where a set's block dots stand in the job.
        self.place = data.StructLayout(
            {"block": self.block, "first_block": 1, "ends_panel": 1, "ends_job": 1}
        )
        # What a word of codes is.
        self.slot = data.StructLayout(
            {
                "valid": 1,
                "last_plane": 1,
                "first_tile": 1,
                "last_tile": 1,
                "row_set": self.row_set,
                "place": self.place,
            }
        )

    def split_tile(self, tile: Value) -> tuple[Value, Value]:
        """A tile's number as the tiles after it in its block, and the blocks after that."""
        return tile[: self._within_bits], tile[self._within_bits :]
