"""A tally of the kinds of circuit in a design, as one FPGA family would hold them."""

from dataclasses import dataclass

from piq_hw.hardware.design import ceil_div

_WIDTHS = {1 << 14: 1, 1 << 13: 2, 1 << 12: 4, 1 << 11: 9, 1 << 10: 18, 1 << 9: 36}
_BLOCK_RAM_WIDTHS = {
    "xc7": _WIDTHS,
    "ecp5": _WIDTHS,
    "gowin": _WIDTHS,
    "ice40": {2048: 2, 1024: 4, 512: 8, 256: 16},
}
"""Bits of a word, by depth. On xc7 this is half a block."""
_RAM_PART_BITS = 72
_ICE40_BLOCK_PRICE = 64
"""In flip-flops, which Yosys uses instead where they cost less."""

LOGIC = (
    "adders",
    "signed_adders",
    "booth_rows",
    "multiplexers",
    "shifters",
    "control",
    "buses",
    "rounders",
)
"""What takes LUTs, at a price that depends on the family."""


@dataclass
class Circuits:
    """Logic is counted in bits."""

    family: str
    adders: float = 0
    signed_adders: float = 0
    """They add or subtract."""
    booth_rows: float = 0
    multiplexers: float = 0
    shifters: float = 0
    control: float = 0
    """Counters and flags, with the logic around them."""
    buses: int = 0
    """The accelerator's fixed part, counted whole like its `rounders` to float32."""
    rounders: int = 0
    registers: float = 0
    ram_luts: int = 0
    block_rams: float = 0
    dsps: int = 0

    def choice(self, ways: int, bits: float) -> None:
        """A LUT of six inputs chooses among four."""
        self.multiplexers += bits * ceil_div(ways - 1, 3 if self.family == "xc7" else 1)

    def state(self, bits: float) -> None:
        self.control += bits
        self.registers += bits

    def block_ram(self, bits: int, depth: int, count: int = 1) -> None:
        whole, rest = divmod(bits, _RAM_PART_BITS)
        blocks = whole * self._blocks(_RAM_PART_BITS, depth) + self._blocks(rest, depth)
        self.block_rams += count * blocks / (2 if self.family == "xc7" else 1)

    def registered_ram(self, bits: int, depth: int) -> None:
        if self.family == "ecp5":
            self.block_rams += self._blocks(bits, max(depth, 1024))
        else:
            self.block_ram(bits, depth)
            self.registers += bits

    def lut_ram(self, bits: int, depth: int, count: int = 1, readers: int = 1) -> None:
        """With a register after each reader."""
        ports = count * readers
        if self.family == "ice40" and bits * depth > _ICE40_BLOCK_PRICE * self._blocks(bits, depth):
            self.block_rams += ports * self._blocks(bits, depth)
            return
        self.registers += ports * bits
        if self.family == "ice40":
            self.registers += count * bits * depth
            self.choice(depth, ports * bits)
        elif self.family == "xc7":
            # Four LUTs give three readers two bits each, or one bit at twice the depth.
            each = 2 if depth <= 32 else 1
            groups = min(readers * ceil_div(bits, 3 * each), ceil_div(bits, each))
            self.ram_luts += 4 * count * groups * ceil_div(depth, 64)
            self.choice(ceil_div(depth, 64), ports * bits)
        else:
            self.ram_luts += 6 * ports * ceil_div(bits, 4) * ceil_div(depth, 16)
            self.choice(ceil_div(depth, 16), ports * bits)

    def _blocks(self, bits: int, depth: int) -> int:
        widths = _BLOCK_RAM_WIDTHS[self.family].items()
        return min(ceil_div(depth, words) * ceil_div(bits, width) for words, width in widths)
