"""The time of each step of a token on a microcontroller, with its waits for storage."""

from collections import defaultdict
from collections.abc import Sequence

from piq_hw.cost.estimate import Seconds
from piq_hw.cost.rv32 import CHECKSUMS, Step
from piq_hw.families.architecture import Architecture
from piq_hw.runtime.arena import padded_cache_bytes
from piq_hw.runtime.placement import Placement
from piq_hw.targets.schema import McuCpu


def seconds_by_kind(
    placement: Placement, steps: Sequence[Step], model: Architecture | None
) -> dict[str, Seconds]:
    """A wait for a page counts with the matrix that needs it; a look-up's, with the first step."""
    target = placement.target
    psram_rate = target.psram.megabytes_per_second * 1e6
    cache_seconds = 0.0
    if model and placement.blocks["bulk"].place == "psram":
        cache_seconds = padded_cache_bytes(model, placement.context, placement.cache) / psram_rate
        cache_seconds /= model.layers

    found: dict[str, Seconds] = defaultdict(Seconds)
    # How long the next streamed page has been on its way. Look-ups read nothing ahead.
    head_start, reads_ahead = 0.0, False
    for index, step in enumerate(steps):
        own = Seconds(cpu=_computing(target.cpu, step))
        if step.kind == "attention":
            own["psram"] = cache_seconds
        if step.page is not None:
            place, size = placement.pages[step.page], placement.image.pages[step.page].size
            user = steps[index + (step.kind == CHECKSUMS)]
            reads_ahead |= user.page == step.page
            if place == "psram":
                own["psram"] = size / psram_rate
            if step.kind == CHECKSUMS:
                storage = target.card if place == "card" else target.flash
                # ESP-IDF stops both cores while it reads flash, so only the card's time is hidden.
                wait = size / (storage.megabytes_per_second * 1e6) - head_start * (place == "card")
                found[(user if reads_ahead else steps[0]).kind].add(Seconds({place: max(0, wait)}))
                head_start = 0.0
        found[step.kind].add(own)
        head_start += sum(own.values()) * reads_ahead
    return found


def _computing(cpu: McuCpu, step: Step) -> float:
    cycles = step.work.serial_instructions / cpu.instructions_per_cycle
    return cycles / (cpu.clock_mhz * 1e6) + step.work.handovers * cpu.handover_ns / 1e9
