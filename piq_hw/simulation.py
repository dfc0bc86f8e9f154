"""What one token, or one product, costs on a board; and the proof of it in the Verilog."""

import os
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from piq_hw.cost.boards import choose_design, word_supply
from piq_hw.cost.cpu import estimate_on_cpu
from piq_hw.cost.estimate import Estimate
from piq_hw.cost.fpga import estimate_on_fpga
from piq_hw.errors import InputError, unknown_name
from piq_hw.families.registry import bare_spec
from piq_hw.files import replacing
from piq_hw.formats.catalogue import DEFAULT_FORMAT, Format, check_shape, get_format
from piq_hw.hardware.job import Job
from piq_hw.inference.cache import CACHE_FORMATS
from piq_hw.loading import Model
from piq_hw.models import Matrix, open_model
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.simulators.cases import random_weights
from piq_hw.targets.loading import TargetLike, load_fpga_target, load_target
from piq_hw.targets.schema import CpuTarget
from piq_hw.tensor import QuantizedTensor

DEFAULT_WAVE_CYCLES = 5000


@dataclass(frozen=True, kw_only=True)
class Simulation(Estimate):
    """The last three are None unless the Verilog was run."""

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

    `threads` is for a CPU target, and `lanes` and what follows it for an FPGA. With `rtl`, or a
    file for `waves`, every weight also goes through the generated Verilog.
    """
    board = load_target(target)
    if cache not in CACHE_FORMATS:
        raise unknown_name("cache format", cache, CACHE_FORMATS)
    if rtl or any(
        given is not None for given in (lanes, datapath, tile, scalers, max_columns, waves)
    ):
        board = load_fpga_target(board)
    quantized: Callable[[str, int, int], QuantizedTensor]
    if model is not None and shape is None:
        source = open_model(model, format=format, head_format=head_format)
        matrices, quantized = source.matrices, source.quantized
        architecture, other_bytes = source.architecture, source.other_bytes
    elif shape is not None and model is None:
        check_shape("the matrix", *shape)
        matrices = (Matrix("matrix", "matrix", *shape, get_format(format or DEFAULT_FORMAT)),)
        quantized, architecture, other_bytes = partial(_random_rows, matrices[0], seed), None, 0
    else:
        raise InputError("give either a model or a shape.")

    if isinstance(board, CpuTarget):
        tensors = (
            [StoredTensor(bare_spec("matrix", shape), matrices[0].format)]
            if shape
            else source.stored()
        )
        return Simulation(
            **vars(estimate_on_cpu(board, tensors, architecture, context, cache, threads))
        )
    if threads is not None:
        raise InputError(f"{board.name} is an FPGA target, which has no threads. Leave them out.")

    design = choose_design(
        _main_format(matrices),
        target=board,
        lanes=lanes,
        datapath=datapath,
        tile=tile,
        scalers=scalers,
        max_columns=max_columns,
    )
    longest = max(matrix.columns for matrix in matrices)
    if max_columns is None and longest > design.max_columns:
        design = replace(design, max_columns=1 << (longest - 1).bit_length())
    jobs = [
        (matrix, Job(design, matrix.format, matrix.rows, matrix.columns)) for matrix in matrices
    ]
    kinds = [(matrix.kind, job) for matrix, job in jobs]
    result = Simulation(
        **vars(estimate_on_fpga(board, design, kinds, architecture, other_bytes, context, cache))
    )
    if not rtl and waves is None:
        return result

    from piq_hw.rtl.verilog import engine_verilog
    from piq_hw.simulators.compiled import build_simulator
    from piq_hw.simulators.token import stream_token

    with nullcontext() if waves is None else replacing(Path(waves)) as trace:
        progress("Fetching the weights", 0, 0)
        quantized(matrices[0].name, 0, 1)
        progress("Building the simulator, once for each design", 0, 0)
        run = stream_token(
            build_simulator(engine_verilog(design), waves=trace is not None),
            word_supply(board, design),
            [(job, partial(quantized, matrix.name)) for matrix, job in jobs],
            seed=seed,
            trace=trace,
            trace_cycles=wave_cycles,
            progress=partial(progress, "Streaming weights through the Verilog"),
        )
    busy = run.words_taken / run.cycles
    return replace(result, rtl_cycles=run.cycles, mismatches=run.mismatches, busy_share=busy)


def _main_format(matrices: tuple[Matrix, ...]) -> Format:
    """The format of most weights outside the head; the engine is sized for it."""
    weights = Counter[Format]()
    for matrix in matrices:
        weights[matrix.format] += matrix.rows * matrix.columns * (matrix.kind != "head")
    return weights.most_common(1)[0][0]


def _random_rows(matrix: Matrix, seed: int, name: str, start: int, stop: int) -> QuantizedTensor:
    random = np.random.default_rng([seed, start])
    return QuantizedTensor(
        matrix.format, *random_weights(random, matrix.format, stop - start, matrix.columns)
    )
