"""What one token, or one product, costs on a board; and the proof of it in the Verilog."""

import os
import shlex
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NoReturn

import numpy as np

from piq_hw.cost.estimate import Estimate
from piq_hw.errors import InputError
from piq_hw.estimator import Estimator, Options, Sizes
from piq_hw.families.registry import bare_spec
from piq_hw.files import replacing
from piq_hw.formats.caches import DEFAULT_CACHE, get_cache_format
from piq_hw.formats.catalogue import DEFAULT_FORMAT, Format, check_shape, get_format
from piq_hw.fpga.choice import Placement
from piq_hw.hardware.image import Matrix, Read
from piq_hw.hardware.stream import Codes, Scales
from piq_hw.loading import Model
from piq_hw.models import ModelSource, open_model
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.simulators.cases import random_weights
from piq_hw.simulators.waves import DEFAULT_WAVE_CYCLES
from piq_hw.targets.loading import (
    TargetLike,
    load_fpga_target,
    load_target,
    target_argument,
    with_psram,
)
from piq_hw.targets.schema import FpgaTarget

_Progress = Callable[[str, int, int], None]


@dataclass(frozen=True, kw_only=True)
class Simulation(Estimate):
    """The last three are None unless the Verilog was run."""

    model: str
    format: str
    head_format: str | None
    estimated_kl: float | None
    """From the formats alone, for a model that `quantize` wrote with no other options."""
    verilog_command: str | None = None
    """Writes the accelerator that these figures are for."""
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
    cache: str = DEFAULT_CACHE,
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
    progress: _Progress = lambda *_: None,
) -> Simulation:
    """The cost of one token of `model`, or of one product of `shape` (rows, columns).

    `threads` is for a CPU or a microcontroller, `psram` (in MB) and `page_bytes` for the latter,
    and `on_chip` and what follows it for an FPGA.
    Weights are read from on-chip RAM if they and the design fit, unless `on_chip` says. With `rtl`,
    or a file for `waves`, every weight also goes through the generated Verilog. `standalone` is the
    system of `write_firmware`, in which a soft core takes the host's place.
    """
    board = with_psram(load_target(target), psram)
    sizes, cache = Sizes(lanes, datapath, tile, scalers, max_columns), get_cache_format(cache).name
    options = Options(context, cache, threads, page_bytes, standalone, on_chip, sizes)
    rtl = rtl or waves is not None
    if rtl or on_chip is not None or sizes != Sizes():
        board = load_fpga_target(board)
    if rtl and standalone:
        raise InputError("`piq-hw boot` runs the standalone system's Verilog. Leave --rtl out.")
    source, read = _open(model, shape, format, head_format, seed)
    estimator = Estimator(source)
    estimate = estimator.estimate(board, options)
    result = Simulation(
        **vars(estimate),
        model=source.name,
        format=estimator.format.name,
        head_format=estimator.head_format.name if estimator.head_format else None,
        estimated_kl=estimator.kl(cache),
        core_cycles=sum(part.cycles for part in estimate.host_work) if standalone else None,
    )
    if standalone or not isinstance(board, FpgaTarget):
        return result
    placement = estimator.placement(board, options)
    words = placement.design_options(target_argument(target), vars(sizes))
    command = shlex.join(["piq-hw", "verilog", *words, "-o", "project"])
    result = replace(result, verilog_command=command)
    return _with_rtl(result, placement, read, seed, waves, wave_cycles, progress) if rtl else result


def _open(
    model: str | os.PathLike[str] | Model | None,
    shape: tuple[int, int] | None,
    format: str | Format | None,
    head_format: str | Format | None,
    seed: int,
) -> tuple[ModelSource, Read]:
    if model is not None and shape is None:
        source = open_model(model, format=format, head_format=head_format)
        return source, source.codes_and_scales
    if shape is None or model is not None:
        raise InputError("give either a model or a shape.")
    check_shape("the matrix", *shape)
    tensor = StoredTensor(bare_spec("matrix", shape), get_format(format or DEFAULT_FORMAT))
    source = ModelSource("{}x{}".format(*shape), None, [tensor], _no_weights)
    return source, partial(_random_rows, source.matrices[0], seed)


def _with_rtl(
    result: Simulation,
    placement: Placement,
    read: Read,
    seed: int,
    waves: str | os.PathLike[str] | None,
    wave_cycles: int,
    progress: _Progress,
) -> Simulation:
    from piq_hw.fpga.board import SimulatedBoard
    from piq_hw.fpga.builds import build_board
    from piq_hw.simulators.token import stream_token

    accelerator, jobs = placement.image.accelerator, placement.image.jobs
    with ExitStack() as stack:
        trace = None if waves is None else stack.enter_context(replacing(Path(waves), ".vcd"))
        progress("Fetching the weights", 0, 0)
        read(placement.matrices[0].name, 0, 1)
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


def _no_weights(name: str) -> NoReturn:
    raise AssertionError(f"{name} has only a shape")
