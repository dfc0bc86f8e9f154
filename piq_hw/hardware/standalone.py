"""The system that needs no host: a soft core beside the accelerator, on a ULX3S."""

from dataclasses import dataclass

from piq_hw.hardware.accelerator import Accelerator

PART = "LFE5U-85F"
CLOCK_MHZ = 40
BAUD = 115_200
ESP32_GPIO0_PINS = "L2 F1"
"""On a ULX3S up to revision 3.0, where F1 enables the ESP32; and on one from 3.1."""

ROM_BYTES = 1 << 10
SRAM_BYTES = 64 << 10
"""The program and its stack."""
VECTOR_BYTES = 16 << 10
MAX_WEIGHT_RAM_BYTES = 256 << 10
RAM_LATENCY = 2
"""Of those two, from the cycle that takes a burst's address to its first beat."""
SDRAM_BYTES = 32 << 20
L2_BYTES = 16 << 10
FLASH_BYTES = 16 << 20
FLASH_OFFSET = 3 << 20
"""The bitstream lies below it."""

ADDRESSES = {
    "rom": 0x0000_0000,
    "sram": 0x1000_0000,
    "spiflash": 0x2000_0000,
    "main_ram": 0x4000_0000,
    # The core caches nothing from here up.
    "weights": 0x9000_0000,
    "vectors": 0xA000_0000,
    "registers": 0xB000_0000,
}


@dataclass(frozen=True)
class System:
    accelerator: Accelerator
    weight_ram_bytes: int
    """On chip; or 0, and the weights lie at the start of the SDRAM."""

    @property
    def max_columns(self) -> int:
        return self.accelerator.engine.max_columns

    def describe(self) -> str:
        place = "on chip" if self.weight_ram_bytes else "in SDRAM"
        return f"VexRiscv at {CLOCK_MHZ} MHz; {self.accelerator.describe()}; weights {place}"
