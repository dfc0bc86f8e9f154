"""Samples for the RV32 kernels, counted in the emulator under random placements."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.random import Generator

from piq_hw.cost.counting.meters import skip_to
from piq_hw.cost.counting.samples import fitting_models, random_file, random_matrix, stored_as
from piq_hw.cost.rv32 import token_steps
from piq_hw.cost.work import Units, kernel_of, summed
from piq_hw.families.architecture import Architecture
from piq_hw.families.registry import bare_spec
from piq_hw.formats.catalogue import Format, get_format, list_formats
from piq_hw.inference.compiled import entries_of
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.inference.devices import file_planner
from piq_hw.inference.rv32 import Rv32Decoder
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.piqfile.reader import PiqFile
from piq_hw.runtime.image import Contents, least_page_bytes
from piq_hw.runtime.placement import Place, Placement
from piq_hw.runtime.planner import Planner
from piq_hw.runtime.rv32.device import boot, emulated_target, written

Counted = tuple[Units, int]
"""Units of work, and the instructions that they took."""

_COLUMNS = (32, 172, 256, 480, 896, 1280, 2304)


def counted_samples() -> Iterator[Counted]:
    random = np.random.default_rng(0)
    kinds = list({kernel_of(format): format for format in list_formats()}.values())
    tabled = [get_format(name) for name in ("piq2", "piq2", "ternary")]
    for format, columns, tall in product([*kinds, *tabled], _COLUMNS, (False, True)):
        rows = int(random.integers(112, 700) if tall else random.integers(8, 64))
        yield _product(random, format, rows, columns)
    for model, cache in fitting_models(random):
        yield _token(random, model, kinds[random.integers(2)], cache)


def _product(random: Generator, format: Format, rows: int, columns: int) -> Counted:
    stored = StoredTensor(
        bare_spec("matrix", (rows, columns)), format, _coin(random), _coin(random)
    )
    matrix = random_matrix(random, stored)
    entries = list(entries_of({"matrix": stored}, lambda _: matrix).values())
    page_bytes = max(least_page_bytes(entries), 1024 << int(random.integers(7)))
    planner = Planner(Contents(entries), None, page_bytes=page_bytes)
    placement, cores = _varied(random, planner.require(emulated_target(), 0))
    device = boot(placement, written(placement.image), cores)
    x, y = device.emulator.window(4 * columns), device.emulator.window(4 * rows)
    x.data.view(np.float32)[:] = random.standard_normal(columns)
    before = device.counts
    device.check("multiply", 0, x.address, y.address)
    return _units(placement, [stored], None, cores), (device.counts - before).instructions


def _token(random: Generator, model: Architecture, format: Format, cache: str) -> Counted:
    tensors, context = stored_as(model, format, _coin(random)), model.max_context
    with random_file(model, tensors) as path:
        file = PiqFile(path)
        placed = file_planner(file, cache).require(emulated_target(), context)
        placement, cores = _varied(random, placed)
        decoder = Rv32Decoder(file, DecoderSettings(context, cache, cores), placement)
    token = np.zeros(1, np.int64)
    skip_to(context - 1, decoder.device.arena, lambda: decoder.feed(token), decoder.reset)
    decoder.feed(token)
    return _units(placement, tensors, model, cores), decoder.report().instructions


def _coin(random: Generator) -> bool:
    return bool(random.integers(2))


def _varied(random: Generator, placement: Placement) -> tuple[Placement, int]:
    """Perhaps with every page streamed; and a number of cores."""
    card: Place = "card"
    streamed = replace(placement, pages=(card,) * len(placement.pages))
    return streamed if _coin(random) else placement, 1 + _coin(random)


def _units(
    placement: Placement, tensors: Sequence[StoredTensor], model: Architecture | None, cores: int
) -> Units:
    steps = token_steps(placement, tensors, model, cores, token=0)
    return summed(step.work.units() for step in steps)
