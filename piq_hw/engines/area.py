"""An engine's area on an FPGA family."""

from dataclasses import dataclass, replace

from piq_hw.errors import InputError
from piq_hw.hardware.design import Design
from piq_hw.hardware.ports import TOP
from piq_hw.rtl.verilog import engine_verilog
from piq_hw.targets.loading import TargetLike, load_fpga_target
from piq_hw.toolchain.harness import route_alone
from piq_hw.toolchain.routing import part_of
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
    fmax_mhz: float | None = None
    part: str | None = None
    log: str | None = None
    """The router's, with the critical path."""


def synth(
    design: Design,
    *,
    family: str | None = None,
    target: TargetLike | None = None,
    dsp: bool = True,
    route: bool = False,
    seed: int = 0,
) -> Synthesis:
    """Synthesize for a family, or for a target's part, and count everything."""
    available = {}
    if target is not None and family is None:
        part = load_fpga_target(target).fpga
        family = part.family
        available = {name: n for name in _RESOURCES if (n := getattr(part, name)) is not None}
    elif target is not None or family is None:
        raise InputError("give either a family or a target.")
    chip = part_of(family.lower()) if route else None
    verilog = engine_verilog(design, family.lower())
    area = synthesize(verilog, TOP, family.lower(), dsp=dsp)
    result = Synthesis(
        **vars(area),
        design=design.describe(),
        family=family.lower(),
        macs_per_cycle=design.lanes,
        luts_per_mac=area.luts / design.lanes,
        available=available,
        fits=all(getattr(area, name) <= limit for name, limit in available.items()),
    )
    if chip is None:
        return result
    routing = route_alone(verilog, TOP, chip, dsp=dsp, seed=seed)
    (clock,) = routing.clocks.values()
    return replace(
        result, basis="routed", fmax_mhz=clock.fmax_mhz, part=chip.name, log=str(routing.log)
    )
