"""What one token, or one product, costs on a board; and the proof of it in the Verilog."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from piq_hw.cost.cpu import estimate_on_cpu
from piq_hw.cost.estimate import Estimate
from piq_hw.cost.fpga import estimate_on_fpga
from piq_hw.cost.mcu import estimate_on_mcu
from piq_hw.cost.standalone import estimate_standalone
from piq_hw.errors import InputError
from piq_hw.families.registry import bare_spec
from piq_hw.files import replacing
from piq_hw.formats.caches import get_cache_format
from piq_hw.formats.catalogue import DEFAULT_FORMAT, Format, check_shape, get_format
from piq_hw.fpga.choice import place_weights
from piq_hw.hardware.image import Matrix, Read
from piq_hw.hardware.stream import Codes, Scales
from piq_hw.inference.devices import shapes_planner
from piq_hw.loading import Model
from piq_hw.models import open_model
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.simulators.cases import random_weights
from piq_hw.soc.choice import choose_system
from piq_hw.targets.loading import TargetLike, load_fpga_target, load_target, with_psram
from piq_hw.targets.schema import CpuTarget, McuTarget

DEFAULT_WAVE_CYCLES = 5000


@dataclass(frozen=True, kw_only=True)
class Simulation(Estimate):
    """The last three are None unless the Verilog was run."""

    core_cycles: int | None = None
    """The soft core's, between the accelerator's, in the standalone system."""
    rtl_cycles: int | None = None
    mismatches: int | None = None
    busy_share: float | None = None
    """The share of cycles on which the engine took a word of codes or scales."""


def simulate(
    model: str | os.PathLike[str] | Model | None = None,
    *,
    target: TargetLike,
    shape: tuple[int, int] | None = None,
    format: str | Format | None = None,
    head_format: str | Format | None = None,
    context: int | None = None,
    cache: str = "float32",
    threads: int | None = None,
    psram: int | None = None,
    page_bytes: int | None = None,
    standalone: bool = False,
    on_chip: bool | None = None,
    lanes: int | None = None,
    datapath: str | None = None,
    tile: int | None = None,
    scalers: int | None = None,
    max_columns: int | None = None,
    rtl: bool = False,
    seed: int = 0,
    waves: str | os.PathLike[str] | None = None,
    wave_cycles: int = DEFAULT_WAVE_CYCLES,
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> Simulation:
    """The cost of one token of `model`, or of one product of `shape` (rows, columns).

    `threads` is for a CPU or a microcontroller, `psram` (in MB) and `page_bytes` for the latter,
    and `on_chip` and what follows it for an FPGA.
    Weights are read from on-chip RAM if they fit there, unless `on_chip` says. With `rtl`, or a
    file for `waves`, every weight also goes through the generated Verilog. `standalone` is the
    system of `write_firmware`, in which a soft core takes the host's place.
    """
    board = with_psram(load_target(target), psram)
    if page_bytes is not None and not isinstance(board, McuTarget):
        raise InputError(f"{board.name} is no microcontroller. Leave --page-size out.")
    cache = get_cache_format(cache).name
    hardware: dict[str, Any] = {
        "on_chip": on_chip,
        "lanes": lanes,
        "datapath": datapath,
        "tile": tile,
        "scalers": scalers,
        "max_columns": max_columns,
    }
    if rtl or any(given is not None for given in (*hardware.values(), waves)):
        board = load_fpga_target(board)
    read: Read
    if model is not None and shape is None:
        source = open_model(model, format=format, head_format=head_format)
        matrices, read = source.matrices, source.codes_and_scales
        architecture, other_bytes = source.architecture, source.other_bytes
    elif shape is not None and model is None:
        check_shape("the matrix", *shape)
        matrices = (Matrix("matrix", "matrix", *shape, get_format(format or DEFAULT_FORMAT)),)
        read, architecture, other_bytes = partial(_random_rows, matrices[0], seed), None, 0
    else:
        raise InputError("give either a model or a shape.")

    if standalone:
        fixed = (lanes, datapath, tile, scalers, max_columns, threads, waves)
        if rtl or cache != "float32" or any(given is not None for given in fixed):
            raise InputError(
                "the standalone system has its own sizes and a float32 cache, and `piq-hw boot` "
                "runs its Verilog. Leave those options out."
            )
        if architecture is None:
            raise InputError("the standalone system runs whole models. Give one.")
        placement = choose_system(board, matrices, on_chip)[1]
        estimate = estimate_standalone(placement, architecture, source.stored(), context)
        return Simulation(**vars(estimate), core_cycles=sum(p.cycles for p in estimate.host_work))
    if isinstance(board, CpuTarget | McuTarget):
        tensors = (
            [StoredTensor(bare_spec("matrix", shape), matrices[0].format)]
            if shape
            else source.stored()
        )
        if isinstance(board, McuTarget):
            tokenizer = source.tokenizer() if architecture else None
            planner = shapes_planner(tensors, architecture, tokenizer, cache, page_bytes)
            return Simulation(**vars(estimate_on_mcu(board, planner, tensors, context, threads)))
        return Simulation(
            **vars(estimate_on_cpu(board, tensors, architecture, context, cache, threads))
        )
    if threads is not None:
        raise InputError(f"{board.name} is an FPGA target, which has no threads. Leave them out.")

    placement = place_weights(board, matrices, **hardware)
    result = Simulation(
        **vars(estimate_on_fpga(placement, architecture, other_bytes, context, cache))
    )
    if not rtl and waves is None:
        return result

    from piq_hw.fpga.board import SimulatedBoard
    from piq_hw.fpga.builds import build_board
    from piq_hw.simulators.token import stream_token

    accelerator, jobs = placement.image.accelerator, placement.image.jobs
    with ExitStack() as stack:
        trace = None if waves is None else stack.enter_context(replacing(Path(waves)))
        progress("Fetching the weights", 0, 0)
        read(matrices[0].name, 0, 1)
        progress("Building the simulator, once for each design", 0, 0)
        simulated = SimulatedBoard(accelerator, build_board(accelerator, waves=bool(trace)))
        if trace:
            stack.enter_context(simulated.tracing(trace, wave_cycles))
        streaming = partial(progress, "Streaming weights through the Verilog")
        run = stream_token(simulated, jobs, read, seed=seed, progress=streaming)
    busy = sum(job.transfer.padded.weight_words for job in jobs) / run.cycles
    return replace(result, rtl_cycles=run.cycles, mismatches=run.mismatches, busy_share=busy)


def _random_rows(
    matrix: Matrix, seed: int, name: str, start: int, stop: int
) -> tuple[Codes, Scales]:
    random = np.random.default_rng([seed, start])
    return random_weights(random, matrix.format, stop - start, matrix.columns)
