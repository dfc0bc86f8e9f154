"""Chooses a placement. Every token reads all pages in order, so it pins some and streams the rest.

A cache that evicts the least recently used page would never hit.
"""

from bisect import bisect_left
from collections.abc import Iterator
from copy import copy
from functools import cache, lru_cache, partial
from itertools import product

from msgspec.structs import replace

from piq_hw.errors import InputError
from piq_hw.families.architecture import Architecture
from piq_hw.runtime.arena import DEFAULT_BATCH, session_bytes
from piq_hw.runtime.image import Contents, ImagePlan, least_page_bytes
from piq_hw.runtime.placement import (
    LARGEST_RAM_BLOCK_BYTES,
    PROGRAM_BYTES,
    RAMS,
    Block,
    Place,
    Placement,
    capacities,
    heap_bytes,
    reserved_bytes,
)
from piq_hw.runtime.rv32.kernels import prepared_bytes, useful_table_sizes
from piq_hw.targets.schema import MAX_PSRAM_MIB, McuTarget

_PAGE_BYTES = (64 << 10, 32 << 10, 16 << 10, 8 << 10)
_BATCHES = tuple(DEFAULT_BATCH >> halvings for halvings in range(DEFAULT_BATCH.bit_length()))
_GOLDEN_SHARE = 0.6180339887498949
_MIB = 1 << 20

_Choice = tuple[ImagePlan, tuple[int, int], dict[str, Block]]
"""The image at one size of page; the batch and the most bytes of tables; and the blocks."""


class Planner:
    """For one model. It never changes the cache's format, since that would change the logits."""

    def __init__(
        self,
        contents: Contents,
        model: Architecture | None,
        *,
        cache_format: str = "float32",
        page_bytes: int | None = None,
    ) -> None:
        self.model, self._cache_format = model, cache_format
        self._longest_row = max(e.shape[1] for e in contents.entries if e and e.format)
        matrices = {entry for entry in contents.entries if entry and entry.format}
        self._least_paged_bytes = sum(e.shape[0] // e.unit[0] * e.unit[1] for e in matrices)
        least = least_page_bytes(contents.entries)
        usual = sorted({max(size, least) for size in _PAGE_BYTES}, reverse=True)
        self._page_sizes = usual if page_bytes is None else [page_bytes]
        self._image = cache(lambda size: ImagePlan(*contents, page_bytes=size))
        self._prepared = cache(partial(prepared_bytes, contents.entries))
        self._table_sizes = useful_table_sizes(contents.entries)

    def with_cache(self, cache_format: str) -> "Planner":
        """For the same model. The two share the images that either lays out."""
        other = copy(self)
        other._cache_format = cache_format
        return other

    def fits(self, target: McuTarget, context: int) -> bool:
        return any(
            _fit(target, blocks) and _is_stored(target, image)
            for image, _, blocks in self._choices(target, context)
        )

    def place(self, target: McuTarget, context: int) -> Placement:
        """The largest pages and batch among those that stream least. It may not fit."""
        image, (batch, table_bytes), blocks = self._best_choice(target, context)
        in_flash = _flash_range(target, image)
        pinned = _pin(image, _by_urgency(target, image), _free(target, blocks))
        if len(pinned) == len(image.pages) and image.size <= _room(target, "flash"):
            in_flash = range(image.size)
        pages = tuple(
            pinned.get(number, "flash" if page.offset in in_flash else "card")
            for number, page in enumerate(image.pages)
        )
        return Placement(
            target=target,
            image=image,
            context=context,
            cache=self._cache_format,
            batch=batch,
            table_bytes=table_bytes,
            blocks=blocks,
            pages=pages,
            in_flash=in_flash,
        )

    def require(self, target: McuTarget, context: int) -> Placement:
        """As `place`, but a model that does not fit is refused."""
        if not self.fits(target, context):
            raise InputError(self.shortfall(target, context))
        return self.place(target, context)

    def shortfall(self, target: McuTarget, context: int) -> str:
        """The smallest budget that would do, for a model that does not fit."""
        if target.flash.bytes < PROGRAM_BYTES:
            return (
                f"the program needs {PROGRAM_BYTES:,} bytes of flash, and {target.name} has "
                f"{target.flash.bytes:,}. Raise flash.bytes."
            )
        size = min(self._image(page_bytes).size for page_bytes in self._page_sizes)
        if size > (room := max(target.card.bytes, _room(target, "flash"))):
            return (
                f"the image takes {size:,} bytes, and the storage of {target.name} holds "
                f"{room:,}. Use a smaller model or a narrower format."
            )
        most = bisect_left(range(1, context), True, key=lambda n: not self.fits(target, n))
        if most or context <= 1:
            at = f" at a context of {context:,}" * bool(context)
            lower = f", or lower --context to {most:,}" * bool(most)
            return f"{self._need(target, context, at)}{lower}."
        least = self._need(target, 1, " even at a context of 1")
        if self.fits(_with_psram(target, MAX_PSRAM_MIB * _MIB), context):
            size = _whole_mib(self._least_psram(target, context))
            return f"{least}; a context of {context:,} takes --psram {size}."
        return f"{least}."

    def _need(self, target: McuTarget, context: int, at: str) -> str:
        if ram := min(_excess(target, blocks)[0] for *_, blocks in self._choices(target, context)):
            need, have = f"{target.ram.bytes + ram:,} bytes of internal RAM", target.ram.bytes
            remedy = "Use smaller pages or a narrower model"
        else:
            least = self._least_psram(target, context)
            need, have = f"{least:,} bytes of PSRAM", target.psram.bytes
            remedy = f"Give --psram {_whole_mib(least)} or more"
            remedy = remedy if least <= MAX_PSRAM_MIB * _MIB else "Use a smaller model"
        return f"the model needs {need}{at}, and {target.name} has {have:,}. {remedy}"

    def _best_choice(self, target: McuTarget, context: int) -> _Choice:
        must_stream = self._least_paged_bytes > sum(_room(target, place) for place in RAMS)
        choices, fitting = [], []
        for choice in self._choices(target, context):
            choices.append(choice)
            if _fit(target, choice[2]):
                if must_stream and _is_stored(target, choice[0]):
                    return choice  # No later one ranks higher.
                fitting.append(choice)
        if fitting:
            return min(fitting, key=lambda choice: _rank(target, choice))
        return min(choices, key=lambda choice: _excess(target, choice[2]))

    def _least_psram(self, target: McuTarget, context: int) -> int:
        sizes = range(1 << 60)
        return bisect_left(sizes, True, key=lambda n: self.fits(_with_psram(target, n), context))

    def _choices(self, target: McuTarget, context: int) -> Iterator[_Choice]:
        """The best first. PSRAM takes what it can, which leaves the faster RAM to the pages."""
        batches = dict.fromkeys(max(1, min(batch, context)) for batch in _BATCHES)
        for batch, page_bytes, table_bytes in product(batches, self._page_sizes, self._table_sizes):
            image = self._image(page_bytes)
            arena, bulk = session_bytes(
                self.model,
                self._longest_row,
                context=context,
                cache=self._cache_format,
                batch=batch,
                threads=target.cpu.cores,
            )
            arena += self._prepared(batch, table_bytes)
            for of_bulk, of_resident in product(_rams_for(bulk), _rams_for(image.resident_bytes)):
                blocks = {
                    "bulk": Block(of_bulk, bulk),
                    "resident": Block(of_resident, image.resident_bytes),
                    "arena": Block("ram", arena),
                    "buffer_0": Block("ram", image.page_bytes),
                    "buffer_1": Block("ram", image.page_bytes),
                    "pin_table": Block(of_resident, 4 * image.page_count),
                }
                yield image, (batch, table_bytes), blocks


def _with_psram(target: McuTarget, size: int) -> McuTarget:
    return replace(target, psram=replace(target.psram, bytes=size))


def _whole_mib(size: int) -> int:
    return -(-size // _MIB)


def _rams_for(size: int) -> tuple[Place, ...]:
    return ("psram", "ram") if size <= LARGEST_RAM_BLOCK_BYTES else ("psram",)


def _room(target: McuTarget, place: Place) -> int:
    return max(0, capacities(target)[place] - reserved_bytes(target, place))


def _free(target: McuTarget, blocks: dict[str, Block]) -> dict[Place, int]:
    free = {place: _room(target, place) for place in RAMS}
    for block in blocks.values():
        free[block.place] -= heap_bytes(block.size)
    return free


def _excess(target: McuTarget, blocks: dict[str, Block]) -> tuple[int, ...]:
    return tuple(max(0, -free) for free in _free(target, blocks).values())


def _fit(target: McuTarget, blocks: dict[str, Block]) -> bool:
    return not any(_excess(target, blocks))


def _is_stored(target: McuTarget, image: ImagePlan) -> bool:
    has_program = target.flash.bytes >= PROGRAM_BYTES
    return has_program and image.size <= max(target.card.bytes, _room(target, "flash"))


def _rank(target: McuTarget, choice: _Choice) -> tuple[bool, ...]:
    """All in internal RAM comes first, and then all pinned."""
    image, _, blocks = choice
    free, stored = _free(target, blocks), _is_stored(target, image)
    if image.size - image.resident_bytes > sum(free.values()):
        return not stored, True, True
    pinned = _pin(image, _by_urgency(target, image), free)
    streams = len(pinned) < len(image.pages)
    places = {*pinned.values(), *(block.place for block in blocks.values())}
    return not stored, streams, streams or "psram" in places


def _pin(image: ImagePlan, numbers: list[int], free: dict[Place, int]) -> dict[int, Place]:
    """Each page in turn, where there is still room."""
    left, pinned = dict(free), {}
    for number in numbers:
        size = heap_bytes(image.pages[number].size)
        if place := next((place for place in RAMS if size <= left[place]), None):
            left[place] -= size
            pinned[number] = place
    return pinned


def _by_urgency(target: McuTarget, image: ImagePlan) -> list[int]:
    """The numbers of the pages, from those that gain most by a pin."""
    return _ordered(image, _flash_range(target, image))


@lru_cache(maxsize=4)
def _ordered(image: ImagePlan, in_flash: range) -> list[int]:
    def key(number: int) -> tuple[bool, bool, float]:
        page = image.pages[number]
        # Pins that are spread evenly are multiplied while the card reads the page after them.
        return not page.entry.multiplied, page.offset in in_flash, number * _GOLDEN_SHARE % 1

    return sorted(range(len(image.pages)), key=key)


def _flash_range(target: McuTarget, image: ImagePlan) -> range:
    """The whole image; or its last pages, if the card is slower."""
    room, has_card = _room(target, "flash"), image.size <= target.card.bytes
    if has_card and target.card.megabytes_per_second > target.flash.megabytes_per_second:
        return range(0)
    if image.size <= room:
        return range(image.size)
    offsets = (page.offset for page in image.pages if image.size - page.offset <= room)
    return range(next(offsets, image.size), image.size)
