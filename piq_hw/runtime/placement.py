"""Where a model lies on a microcontroller: internal RAM, PSRAM, flash and an SD card."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from piq_hw.hardware.design import round_up
from piq_hw.runtime.image import ImagePlan
from piq_hw.targets.schema import McuTarget

Place = Literal["ram", "psram", "flash", "card"]
PLACE_NAMES: dict[Place, str] = {
    "ram": "internal RAM",
    "psram": "PSRAM",
    "flash": "flash",
    "card": "SD card",
}
RAMS: tuple[Place, ...] = ("ram", "psram")

BLOCK_ALIGNMENT = 128
"""The longest cache line, which a transfer by DMA must own whole."""
STACK_BYTES = 24 << 10
"""Of internal RAM, for the program's tasks."""
LARGEST_RAM_BLOCK_BYTES = 320 << 10
"""Before revision 3, internal RAM's largest piece has 384 KiB, and the system takes part of it."""
PROGRAM_BYTES = 0x11_0000
"""Of flash: the boot loader, the partition table and 1 MiB for the program."""
FLASH_SECTOR_BYTES = 4096
LEAST_SHARED_WEIGHTS = 4096
"""Worth waking the second core for."""


def heap_bytes(size: int) -> int:
    """What a block takes of a heap, with its alignment and the heap's own record."""
    return round_up(size, BLOCK_ALIGNMENT) + BLOCK_ALIGNMENT


def capacities(target: McuTarget) -> dict[Place, int]:
    return {
        "ram": target.ram.bytes,
        "psram": target.psram.bytes,
        "flash": target.flash.bytes,
        "card": target.card.bytes,
    }


def reserved_bytes(target: McuTarget, place: Place) -> int:
    """A heap may need a free block 1/32 larger than is asked for, and PSRAM's blocks are large."""
    return {
        "ram": STACK_BYTES,
        "psram": target.psram.bytes // 32,
        "flash": PROGRAM_BYTES + target.flash.bytes % FLASH_SECTOR_BYTES,
        "card": 0,
    }[place]


@dataclass(frozen=True)
class Block:
    """Memory that the port gives to the runtime."""

    place: Place
    size: int


@dataclass(frozen=True, kw_only=True)
class Placement:
    target: McuTarget
    image: ImagePlan
    context: int
    """0 for bare matrices."""
    cache: str
    batch: int
    table_bytes: int
    """The most that the kernels may take of the arena for tables."""
    blocks: dict[str, Block]
    """`arena`, `bulk`, `resident`, `pin_table`, `buffer_0` and `buffer_1`."""
    pages: tuple[Place, ...]
    """Where a token finds each. Those in `ram` and `psram` are pinned."""
    in_flash: range
    """The bytes of the image that flash holds. If that is not all, the card holds all."""

    @property
    def needs_card(self) -> bool:
        return len(self.in_flash) < self.image.size

    @property
    def fits(self) -> bool:
        return all(self.used(place) <= size for place, size in capacities(self.target).items())

    def page_bytes(self) -> Counter[Place]:
        sizes = Counter[Place]()
        for page, place in zip(self.image.pages, self.pages, strict=True):
            sizes[place] += page.size
        return sizes

    def used(self, place: Place) -> int:
        if place == "card":
            return self.image.size * self.needs_card
        if place == "flash":
            return reserved_bytes(self.target, place) + len(self.in_flash)
        sizes = [block.size for block in self.blocks.values() if block.place == place]
        sizes += [p.size for p, at in zip(self.image.pages, self.pages, strict=True) if at == place]
        return sum(map(heap_bytes, sizes)) + reserved_bytes(self.target, place) * bool(sizes)

    def pages_of_token(self, token: int | None = None) -> list[int]:
        """Those that decoding takes, in order. Without `token`, one whose row is not pinned."""
        tables: dict[object, list[int]] = {}
        for number, page in enumerate(self.image.pages):
            if page.entry.looked_up:
                tables.setdefault(page.entry, []).append(number)
        looked_up = []
        for entry, numbers in tables.items():
            is_embedding = entry is self.image.entries[0]
            row = token if is_embedding else self.context - 1
            rows = self.image.pages[numbers[0]].rows
            streamed = next((n for n in numbers if self.pages[n] not in RAMS), numbers[0])
            looked_up.append(streamed if row is None else numbers[row // rows])
        return looked_up + [
            number for number, page in enumerate(self.image.pages) if page.entry.multiplied
        ]

    def bytes_read(self, token: int | None = None) -> int:
        """From flash and the card, to decode the last token of the context."""
        numbers = self.pages_of_token(token)
        return sum(self.image.pages[n].size for n in numbers if self.pages[n] not in RAMS)
