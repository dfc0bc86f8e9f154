"""One decoded token on a microcontroller that pages its weights."""

from piq_hw.cost.context import choose_context
from piq_hw.cost.estimate import MemoryUse
from piq_hw.runtime.placement import PLACE_NAMES, RAMS, Place, Placement, capacities
from piq_hw.runtime.planner import Planner
from piq_hw.targets.schema import McuTarget

_BLOCK_NAMES = {
    "bulk": "cache, logits and vectors",
    "resident": "tokenizer, norms and gains",
    "arena": "working space",
    "buffer_0": "two page buffers",
}


def fitting_context(planner: Planner, target: McuTarget, asked: int | None) -> int:
    """What was asked; else 512 or the most that fits. Bare matrices have 0."""
    return choose_context(planner.model, asked, lambda n: planner.fits(target, n)) or 0


def memory_map(placement: Placement) -> list[MemoryUse]:
    return [
        MemoryUse(PLACE_NAMES[place], _contents(placement, place), placement.used(place), size)
        for place, size in capacities(placement.target).items()
    ]


def _contents(placement: Placement, place: Place) -> str:
    pages = placement.pages.count(place)
    if place in RAMS:
        blocks = [
            text for name, text in _BLOCK_NAMES.items() if placement.blocks[name].place == place
        ]
        return "; ".join([*blocks, *[f"{pages:,} pinned pages"] * bool(pages)])
    streamed = f", of which {pages:,} pages stream" * bool(pages)
    if place == "card":
        return f"the image{streamed}" * placement.needs_card
    if not placement.in_flash:
        return "the program"
    held = "the image's end" if placement.needs_card else "the image"
    return f"the program; {held}{streamed}"
