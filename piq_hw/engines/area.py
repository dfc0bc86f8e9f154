"""The area and the speed of an engine on an FPGA family, or of a target's whole design."""

from dataclasses import dataclass, field, replace

from piq_hw.boards import project
from piq_hw.boards.catalogue import Board
from piq_hw.boards.plan import board_of, plan_board
from piq_hw.cost.area import Resources
from piq_hw.cost.part import ACCURACY, part_problem
from piq_hw.errors import InputError
from piq_hw.hardware import accelerator
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.boards import accelerator_for
from piq_hw.hardware.design import Design
from piq_hw.hardware.ports import TOP
from piq_hw.rtl.verilog import accelerator_verilog, engine_verilog
from piq_hw.targets.loading import TargetLike, load_fpga_target
from piq_hw.targets.schema import FpgaTarget
from piq_hw.toolchain import routing
from piq_hw.toolchain.harness import route_alone
from piq_hw.toolchain.routing import Part, Routing, chip_area, part_of, routable
from piq_hw.toolchain.synthesis import Area, synthesize

_RESOURCES = ("luts", "dsps", "block_rams")


@dataclass(frozen=True)
class Synthesis(Area):
    design: str
    counted: str
    family: str
    macs_per_cycle: float
    luts_per_mac: float
    available: dict[str, int] = field(default_factory=dict)
    """What the target's part has."""
    fits: bool = True
    basis: str = "synthesized"
    fmax_mhz: float | None = None
    clock_mhz: float | None = None
    """The target's."""
    part: str | None = None
    log: str | None = None
    """The router's, with the critical path."""
    bitstream: str | None = None
    problem: str | None = None
    """Why the design does not fit the target, or misses its clock."""


def synth(
    design: Design | Accelerator,
    *,
    family: str | None = None,
    target: TargetLike | None = None,
    on_chip: bool = False,
    dsp: bool = True,
    route: bool = False,
    seed: int = 1,
) -> Synthesis:
    """Count an engine on a family, or all that a target's part holds. `seed` is the placer's."""
    if target is not None and family is None:
        board = load_fpga_target(target)
        own = accelerator_for(design, board, on_chip)
        return _on_target(own, board, on_chip, dsp, seed if route else None)
    if target is not None or family is None:
        raise InputError("give either a family or a target.")
    family = family.lower()
    part = part_of(family) if route else None
    if isinstance(design, Design):
        verilog, top, counted = engine_verilog(design, family), TOP, "the engine"
    else:
        verilog, top = accelerator_verilog(design, family), accelerator.TOP
        counted = "the accelerator"
    result = _counted(synthesize(verilog, top, family, dsp=dsp), design, counted, family)
    if part is None:
        return result
    return _routed(result, part, route_alone(verilog, top, part, dsp=dsp, seed=seed))


def _on_target(
    own: Accelerator, target: FpgaTarget, on_chip: bool, dsp: bool, seed: int | None
) -> Synthesis:
    family, mhz = target.fpga.family, target.fpga.clock_mhz
    plan = plan_board(own, target, on_chip=on_chip) if isinstance(board_of(target), Board) else None
    part = None if seed is None else routable(plan.board.chip) if plan else part_of(family)
    # What is clearly too large is not worth the minutes of its synthesis.
    if dsp and (problem := part_problem(own, target, on_chip, margin=-ACCURACY)):
        raise InputError(problem)
    if plan:
        verilog = "".join(project.board_verilog(plan).values())
        area = chip_area(verilog, project.TOP, plan.board.chip, dsp=dsp)
        counted = f"the accelerator, the loader, the RAM for vectors and the {plan.memory_name}"
        counted += "" if on_chip else "'s controller"
    else:
        verilog = accelerator_verilog(own, family)
        area = synthesize(verilog, accelerator.TOP, family, dsp=dsp)
        memory = "weights' RAM" if on_chip else "vendor's memory controller"
        counted = f"the accelerator, and not the {memory}, the interconnect or a processor"

    available = {name: n for name in _RESOURCES if (n := getattr(target.fpga, name)) is not None}
    result = replace(_counted(area, own, counted, family), available=available, clock_mhz=mhz)
    used = Resources(area.luts, area.flip_flops, area.dsps, area.block_rams)
    if problem := part_problem(own, target, on_chip, counted=used):
        return replace(result, fits=False, problem=problem)
    if part is None or seed is None:
        return result
    if plan:
        pins = project.pins_file(plan)
        routed = routing.route(verilog, project.TOP, part, pins, mhz, dsp=dsp, seed=seed)
    else:
        routed = route_alone(verilog, accelerator.TOP, part, mhz, dsp=dsp, seed=seed)
    result = _routed(result, part, routed)
    for name, clock in routed.clocks.items():
        if clock.fmax_mhz < clock.needed_mhz:
            problem = f"the clock {name} reaches {clock.fmax_mhz:g} MHz, not {clock.needed_mhz:g}."
            return replace(result, problem=f"{problem} Try another --seed, or fewer --lanes.")
    return result


def _counted(area: Area, design: Design | Accelerator, counted: str, family: str) -> Synthesis:
    lanes = (design if isinstance(design, Design) else design.engine).lanes
    return Synthesis(
        **vars(area),
        design=design.describe(),
        counted=counted,
        family=family,
        macs_per_cycle=lanes,
        luts_per_mac=area.luts / lanes,
    )


def _routed(result: Synthesis, part: Part, routed: Routing) -> Synthesis:
    (clock,) = routed.clocks.values()  # every design here has one
    return replace(
        result,
        basis="routed",
        fmax_mhz=clock.fmax_mhz,
        part=part.name,
        log=str(routed.log),
        bitstream=str(routed.bitstream) if routed.bitstream else None,
    )
