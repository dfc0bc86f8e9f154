"""The time of each step of a token on a microcontroller, with its waits for storage."""

from collections import defaultdict
from collections.abc import Sequence

from piq_hw.cost.estimate import Seconds
from piq_hw.cost.rv32 import CHECKSUMS, Step
from piq_hw.families.architecture import Architecture
from piq_hw.runtime.arena import padded_cache_bytes
from piq_hw.runtime.placement import Placement


def seconds_by_kind(
    placement: Placement, steps: Sequence[Step], model: Architecture | None
) -> dict[str, Seconds]:
    """A wait for a page counts with the matrix that needs it; a look-up's, with the first step."""
    target, pages = placement.target, placement.image.pages
    instruction = 1 / (target.cpu.instructions_per_cycle * target.cpu.clock_mhz * 1e6)
    handover, psram_rate = target.cpu.handover_ns / 1e9, target.psram.megabytes_per_second * 1e6
    cache_seconds = 0.0
    if model and placement.blocks["bulk"].place == "psram":
        cache_seconds = padded_cache_bytes(model, placement.context, placement.cache) / psram_rate
        cache_seconds /= model.layers

    found: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    # How long the next streamed page has been on its way. Look-ups read nothing ahead.
    head_start, reads_ahead = 0.0, False
    for index, (kind, work, page) in enumerate(steps):
        in_psram = cache_seconds if kind == "attention" else 0.0
        if page is not None:
            place = placement.pages[page]
            user = steps[index + (kind == CHECKSUMS)]
            reads_ahead |= user.page == page
            if place == "psram":
                in_psram = pages[page].size / psram_rate
            if kind == CHECKSUMS:
                storage = target.card if place == "card" else target.flash
                reading = pages[page].size / (storage.megabytes_per_second * 1e6)
                # ESP-IDF stops both cores while it reads flash, so only the card's time is hidden.
                wait = max(0, reading - head_start) if place == "card" else reading
                found[(user if reads_ahead else steps[0]).kind][place] += wait
                head_start = 0.0
        computing = work.serial_instructions * instruction + work.handovers * handover
        found[kind]["cpu"] += computing
        if in_psram:
            found[kind]["psram"] += in_psram
        if reads_ahead:
            head_start += computing + in_psram
    return {kind: Seconds(seconds) for kind, seconds in found.items()}
