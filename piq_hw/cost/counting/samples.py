"""Small random products and models, each with its units of work and a way to count it."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.random import Generator

from piq_hw.cost.counting.meters import Meter
from piq_hw.cost.work import Units, all_units, kernel_of, token_work
from piq_hw.families.architecture import Architecture
from piq_hw.families.registry import bare_spec, tensor_specs
from piq_hw.formats.caches import CACHE_FORMATS
from piq_hw.formats.catalogue import Format, block_count, list_formats
from piq_hw.inference.compiled import plan_image
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.piqfile.reader import PiqFile
from piq_hw.piqfile.writer import write_piq
from piq_hw.reference.functions import Floats
from piq_hw.reference.transform import InputTransform
from piq_hw.runtime.arena import QUERIES
from piq_hw.tensor import QuantizedTensor

_FAMILIES = ("llama", "gpt2", "qwen3", "bitnet")


@dataclass(frozen=True)
class Sample:
    units: Units
    count: Callable[[Meter], int]


def product_sample(tensor: StoredTensor) -> Sample:
    random = np.random.default_rng(0)
    matrix, x = random_matrix(random, tensor), random.standard_normal(tensor.spec.shape[1], "f")
    return Sample(all_units(token_work([tensor])), lambda m: m.product(matrix, x)[0].total())


def token_sample(
    model: Architecture, format: Format, context: int, cache: str, transformed: bool = True
) -> Sample:
    tensors = stored_as(model, format, transformed)

    def count(meter: Meter) -> int:
        with random_file(model, tensors) as path:
            return meter.token(plan_image(PiqFile(path)), model.vocabulary, context, cache)

    return Sample(all_units(token_work(tensors, model, context, cache)), count)


def stored_as(model: Architecture, format: Format, transformed: bool) -> list[StoredTensor]:
    return [
        StoredTensor(spec, None)
        if spec.role == "array"
        else StoredTensor(spec, format, transformed, transformed)
        for spec in tensor_specs(model)
    ]


@contextmanager
def random_file(model: Architecture, tensors: list[StoredTensor]) -> Iterator[Path]:
    random = np.random.default_rng(0)

    def produce(tensor: StoredTensor) -> QuantizedTensor | Floats:
        if tensor.format:
            return random_matrix(random, tensor)
        return random.standard_normal(tensor.spec.shape, np.float32)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "random.piq")
        with path.open("wb") as file:
            write_piq(file, model, tensors, {}, produce)
        yield path


def fitting_samples() -> Iterator[Sample]:
    """Enough of each unit, in mixtures that tell all apart."""
    random = np.random.default_rng(0)
    pick = partial(_pick, random)
    formats = list({kernel_of(format): format for format in list_formats()}.values())
    for format, columns in product(formats, (32, 64, 172, 256, 320, 480, 512, 896, 1280, 2048)):
        for rows in (16, pick(96, 160, 256)):
            spec = bare_spec("matrix", (rows, columns))
            yield product_sample(StoredTensor(spec, format, bool(pick(0, 1)), bool(pick(0, 1))))
    for model, cache in fitting_models(random):
        yield token_sample(model, formats[pick(0, 1)], model.max_context, cache, bool(pick(0, 1)))


def fitting_models(random: Generator) -> Iterator[tuple[Architecture, str]]:
    """Each with a format for its cache."""
    pick = partial(_pick, random)
    groups = range(1, QUERIES + 2)
    caches = {format.kernel: name for name, format in CACHE_FORMATS.items()}.values()
    for family, cache, group, _ in product(_FAMILIES, caches, groups, range(3)):
        kv_heads, head_width = pick(1, 2), pick(8, 16, 32, 64, 64, 128)
        heads, learns_positions = kv_heads * group, family == "gpt2"
        context = pick(1, 8, 40, 100, 160, 256)
        model = Architecture(
            family=family,
            layers=pick(1, 1, 2),
            width=heads * head_width if learns_positions else pick(32, 64, 64, 256),
            heads=heads,
            kv_heads=heads if learns_positions else kv_heads,
            head_width=head_width,
            hidden=pick(32, 64, 64, 512),
            vocabulary=pick(16, 16, 64, 1024),
            max_context=context,
            tied=True,
            norm_epsilon=1e-5,
            rope_theta=None if learns_positions else 1e4,
        )
        yield model, cache


def random_matrix(random: Generator, tensor: StoredTensor) -> QuantizedTensor:
    format, (rows, columns) = tensor.format, tensor.spec.shape
    assert format
    codes = random.integers(format.code_min, format.code_max + 1, (rows, columns), np.int8)
    scale = 1 / (format.levels[-1] * columns**0.5)
    scales = np.full((rows, block_count(columns)), scale, np.float16)
    transform = InputTransform(np.ones(columns) if tensor.gain else None, tensor.hadamard)
    return QuantizedTensor(format, codes, scales, 0, transform)


def _pick(random: Generator, *choices: int) -> int:
    return choices[random.integers(len(choices))]
