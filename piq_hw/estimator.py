"""One model's estimates on any kind of target. `simulate` asks for one, and `explore` for many."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from piq_hw.cost.cpu import CpuCost
from piq_hw.cost.estimate import Estimate
from piq_hw.cost.fpga import FpgaCost
from piq_hw.cost.mcu import estimate_on_mcu, fitting_context
from piq_hw.cost.part import place_in_part
from piq_hw.cost.quality import FITTED, Errors, Method, weight_errors
from piq_hw.cost.standalone import estimate_standalone
from piq_hw.errors import InputError
from piq_hw.formats.caches import DEFAULT_CACHE
from piq_hw.formats.catalogue import Format
from piq_hw.fpga.choice import Placement, main_format
from piq_hw.inference.devices import shapes_planner
from piq_hw.loading import Model
from piq_hw.models import ModelSource, open_model
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.runtime.planner import Planner
from piq_hw.soc.choice import choose_system
from piq_hw.targets.loading import TargetLike, load_fpga_target
from piq_hw.targets.schema import CpuTarget, FpgaTarget, McuTarget, Target


@dataclass(frozen=True)
class Sizes:
    """Of an engine, as `choose_design` takes them. None leaves one to the target and the model."""

    lanes: int | None = None
    datapath: str | None = None
    tile: int | None = None
    scalers: int | None = None
    max_columns: int | None = None


@dataclass(frozen=True)
class Options:
    """Those of `simulate` that are neither the model's nor the target's."""

    context: int | None = None
    cache: str = DEFAULT_CACHE
    threads: int | None = None
    page_bytes: int | None = None
    standalone: bool = False
    on_chip: bool | None = None
    sizes: Sizes = field(default_factory=Sizes)


def place_model(
    model: str | os.PathLike[str] | Model,
    *,
    target: TargetLike,
    format: str | Format | None = None,
    on_chip: bool | None = None,
    **sizes: Any,
) -> Placement:
    """The accelerator, and the memory for the weights, that `simulate` and `weights` choose."""
    matrices = open_model(model, format=format).matrices
    placement = place_in_part(load_fpga_target(target), matrices, on_chip=on_chip, **sizes)
    if not placement.fits:
        raise InputError(placement.shortfall())
    return placement


class Estimator:
    """It keeps what designs share: placements, their cycles, and a token's work."""

    def __init__(self, source: ModelSource) -> None:
        self.source = source
        self._fpga_costs: dict[tuple[int, bool | None, Sizes], FpgaCost] = {}
        self._planners: dict[int | None, Planner] = {}

    def estimate(self, board: Target, options: Options, advise: bool = True) -> Estimate:
        """Without `advise`, a design that does not fit gets the cause but no remedy."""
        if options.page_bytes is not None and not isinstance(board, McuTarget):
            raise InputError(f"{board.name} is no microcontroller. Leave --page-size out.")
        if options.standalone:
            return self._standalone(board, options)
        if isinstance(board, FpgaTarget):
            return self._on_fpga(board, options, advise)
        if isinstance(board, CpuTarget):
            return self._cpu_cost.estimate(
                board, options.context, options.cache, options.threads, advise
            )
        planner = self._planner(options.page_bytes).with_cache(options.cache)
        return estimate_on_mcu(
            board, planner, self.tensors, options.context, options.threads, advise
        )

    def fits_mcu(self, board: McuTarget, options: Options) -> bool:
        """Far quicker than its estimate, which follows every page."""
        planner = self._planner(options.page_bytes).with_cache(options.cache)
        return planner.fits(board, fitting_context(planner, board, options.context))

    def placement(self, board: FpgaTarget, options: Options) -> Placement:
        return self._fpga_cost(board, options).placement

    def kl(self, cache: str, method: Method = "sampled") -> float | None:
        """A guess, and None for bare matrices. The plain formula is never calibrated."""
        if self._errors is None:
            return None
        return FITTED.kl(self._errors, cache, "fast" if self.format.method == "plain" else method)

    @cached_property
    def format(self) -> Format:
        """That of most of the blocks' weights."""
        return main_format(self.source.matrices)

    @property
    def head_format(self) -> Format | None:
        return self.source.matrices[-1].format if self.source.architecture else None

    @cached_property
    def _errors(self) -> Errors | None:
        model = self.source.architecture
        return weight_errors(self.tensors, model) if model else None

    @cached_property
    def tensors(self) -> list[StoredTensor]:
        return self.source.stored()

    def _on_fpga(self, board: FpgaTarget, options: Options, advise: bool) -> Estimate:
        if options.threads is not None:
            raise InputError(
                f"{board.name} is an FPGA target, which has no threads. Leave them out."
            )
        model, other_bytes = self.source.architecture, self.source.other_bytes
        cost = self._fpga_cost(board, options)
        return cost.estimate(model, other_bytes, options.context, options.cache, advise)

    def _standalone(self, board: Target, options: Options) -> Estimate:
        if (options.cache, options.threads, options.sizes) != (DEFAULT_CACHE, None, Sizes()):
            raise InputError(
                "the standalone system has its own sizes and a float32 cache. "
                "Leave those options out."
            )
        if (model := self.source.architecture) is None:
            raise InputError("the standalone system runs whole models. Give one.")
        placement = choose_system(board, self.source.matrices, options.on_chip)[1]
        return estimate_standalone(placement, model, self.tensors, options.context)

    def _fpga_cost(self, board: FpgaTarget, options: Options) -> FpgaCost:
        # A target has no hash. Its placement keeps it alive, so no other takes its id.
        if (key := (id(board), options.on_chip, options.sizes)) not in self._fpga_costs:
            matrices, sizes = self.source.matrices, vars(options.sizes)
            placement = place_in_part(board, matrices, on_chip=options.on_chip, **sizes)
            self._fpga_costs[key] = FpgaCost(placement)
        return self._fpga_costs[key]

    @cached_property
    def _cpu_cost(self) -> CpuCost:
        return CpuCost(self.tensors, self.source.architecture)

    def _planner(self, page_bytes: int | None) -> Planner:
        if page_bytes not in self._planners:
            model = self.source.architecture
            tokenizer = self.source.tokenizer() if model else None
            self._planners[page_bytes] = shapes_planner(
                self.tensors, model, tokenizer, page_bytes=page_bytes
            )
        return self._planners[page_bytes]
