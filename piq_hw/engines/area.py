"""An engine's area on an FPGA family."""

from dataclasses import dataclass

from piq_hw.errors import InputError
from piq_hw.hardware.design import Design
from piq_hw.hardware.ports import TOP
from piq_hw.rtl.verilog import engine_verilog
from piq_hw.targets.loading import TargetLike, load_fpga_target
from piq_hw.toolchain.synthesis import Area, synthesize

_RESOURCES = ("luts", "dsps", "block_rams")


@dataclass(frozen=True)
class Synthesis(Area):
    design: str
    family: str
    macs_per_cycle: float
    luts_per_mac: float
    available: dict[str, int]
    """What the target's part has."""
    fits: bool
    basis: str = "synthesized"


def synth(
    design: Design, *, family: str | None = None, target: TargetLike | None = None, dsp: bool = True
) -> Synthesis:
    """Synthesize for a family, or for a target's part, and count everything."""
    available = {}
    if target is not None and family is None:
        part = load_fpga_target(target).fpga
        family = part.family
        available = {name: n for name in _RESOURCES if (n := getattr(part, name)) is not None}
    elif target is not None or family is None:
        raise InputError("give either a family or a target.")
    area = synthesize(engine_verilog(design), TOP, family.lower(), dsp=dsp)
    return Synthesis(
        **vars(area),
        design=design.describe(),
        family=family.lower(),
        macs_per_cycle=design.lanes,
        luts_per_mac=area.luts / design.lanes,
        available=available,
        fits=all(getattr(area, name) <= limit for name, limit in available.items()),
    )
