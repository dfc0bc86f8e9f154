"""A target's whole design against its part, and the nearest choice if it does not fit."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from piq_hw.cost.area import Resources, circuits_of, priced
from piq_hw.cost.circuits import Circuits
from piq_hw.errors import InputError
from piq_hw.formats.catalogue import BLOCK
from piq_hw.fpga.choice import Placement, place_weights
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.boards import choose_accelerator, weight_memory
from piq_hw.hardware.design import MAX_LANES, TILES, Design, default_datapath
from piq_hw.hardware.image import Matrix
from piq_hw.targets.schema import FpgaTarget

ACCURACY = 0.1
"""Predictions lie within this share of what Yosys counts."""
_FLIP_FLOPS_PER_LUT = {"xc7": 2, "ecp5": 1, "gowin": 0.75, "ice40": 1}
_LONE_FLIP_FLOPS = 1 / 3
"""On iCE40, about this share of them have no LUT of their own, and so take a cell."""


@dataclass(frozen=True)
class Shell:
    """What a board's project adds to the accelerator, but for the RAMs that its target sizes."""

    loader: Resources
    memory_controller: Resources


SHELLS = {
    "ulx3s": Shell(Resources(380, 480, block_rams=2), Resources(290, 80)),
    "tang-nano-20k": Shell(Resources(480, 460, block_rams=2), Resources(210, 150)),
    "icebreaker": Shell(Resources(490, 380, block_rams=2), Resources(130, 70)),
}
"""By `fpga.board`. Each is what `synth --target` counts beyond the rest of the prediction."""


def target_area(accelerator: Accelerator, target: FpgaTarget, on_chip: bool = False) -> Resources:
    """Predicts what `synth --target` counts."""
    tally = circuits_of(accelerator, target.fpga.family)
    shell = SHELLS.get((target.fpga.board or "").lower())
    if shell is None:
        return priced(tally)
    rams = [(accelerator.vector_capacity or 0, accelerator.vector_bytes)]
    if on_chip:
        rams.insert(0, (weight_memory(target, on_chip).bytes, accelerator.port_bytes))
    for number, (size, word_bytes) in enumerate(rams):
        _shared_ram(tally, size, word_bytes, in_spram=tally.family == "ice40" and number == 0)
    return priced(tally) + shell.loader + (Resources() if on_chip else shell.memory_controller)


def _shared_ram(tally: Circuits, size: int, word_bytes: int, *, in_spram: bool) -> None:
    bits = 8 * word_bytes
    tally.registers += 2 * bits
    tally.choice(3, bits)
    if not in_spram:
        tally.block_ram(8, size // word_bytes, word_bytes)


def shortage(area: Resources, target: FpgaTarget, *, margin: float = 0) -> str | None:
    """The resource that runs out first, if the logic is larger than `area` by `margin`."""
    part, logic = target.fpga, 1 + margin
    flip_flops = part.luts and int(part.luts * _FLIP_FLOPS_PER_LUT[part.family])
    uses = {
        "LUTs": (area.luts, logic, part.luts),
        "flip-flops": (area.flip_flops, logic, flip_flops),
        "DSPs": (area.dsps, 1, part.dsps),
        "block RAMs": (area.block_rams, 1, part.block_rams),
    }
    if part.family == "ice40":
        cells = round(area.luts + _LONE_FLIP_FLOPS * area.flip_flops)
        uses["logic cells"] = (cells, logic, part.luts)
    short = [
        (used / max(there, 1), f"{used:,.10g} {name}, and {target.name} has {there:,}")
        for name, (used, scale, there) in uses.items()
        if there is not None and used * scale > there
    ]
    return max(short)[1] if short else None


def part_problem(
    accelerator: Accelerator,
    target: FpgaTarget,
    on_chip: bool = False,
    *,
    counted: Resources | None = None,
    columns: int = 0,
    margin: float = 0,
    advise: bool = True,
) -> str | None:
    """Why the design does not fit, by its `counted` area or else the prediction, and what would.

    The advice keeps room for rows of `columns`.
    """
    short = shortage(counted or target_area(accelerator, target, on_chip), target, margin=margin)
    if short is None:
        return None
    cause, own = f"the design needs {'' if counted else 'about '}{short}.", accelerator.engine
    if not advise:
        return cause
    nearest = _nearest(own, target, on_chip, columns)
    if nearest is None:
        advice = "No choice of lanes fits. Use a larger part"
        advice += ", or a format without a codebook." if own.has_codebook else "."
    else:
        options = f"--lanes {round(nearest.lanes)} --max-columns {nearest.max_columns}"
        options += f" --datapath {nearest.datapath}" * (nearest.datapath != own.datapath)
        advice = f"The nearest choice that fits is {options}, with the default tile and scalers."
    return f"{cause}\n{advice}"


def place_in_part(
    target: FpgaTarget, matrices: Sequence[Matrix], *, on_chip: bool | None = None, **sizes: Any
) -> Placement:
    """As `place_weights`, but not on chip unasked if only the design without that RAM fits."""

    def too_large(placed: Placement) -> bool:
        area = target_area(placed.image.accelerator, target, placed.on_chip)
        return shortage(area, target) is not None

    placement = place_weights(target, matrices, on_chip=on_chip, **sizes)
    if on_chip is None and placement.on_chip and too_large(placement):
        outside = place_weights(target, matrices, on_chip=False, **sizes)
        if outside.fits and not too_large(outside):
            return outside
    return placement


def _nearest(own: Design, target: FpgaTarget, on_chip: bool, columns: int) -> Design | None:
    """The most lanes, then the longest rows, that fit with room for the prediction's error."""
    suited = default_datapath(own.format, target.fpga.family)
    shortest = min(own.max_columns, max(columns, 2 * BLOCK))
    lengths = [n for shift in range(8) if (n := own.max_columns >> shift) >= shortest]

    def fitting(lanes: int, datapath: str, length: int) -> Design | None:
        with suppress(InputError):  # more scalers than an accelerator takes
            choice = choose_accelerator(
                own.format,
                target=target,
                on_chip=on_chip,
                lanes=lanes,
                datapath=datapath,
                max_columns=length,
            )
            area = target_area(choice, target, on_chip)
            if choice.engine != own and not shortage(area, target, margin=ACCURACY):
                return choice.engine
        return None

    for datapath in dict.fromkeys((own.datapath, suited)):
        step = Design(own.format, TILES[-1], 1, datapath=datapath).lanes
        for slices in range(round(min(own.lanes, MAX_LANES) / step), 0, -1):
            lanes = round(slices * step)
            if fitting(lanes, datapath, lengths[-1]):
                return next(filter(None, (fitting(lanes, datapath, n) for n in lengths)))
    return None
