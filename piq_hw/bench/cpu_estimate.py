"""How far `simulate` is from the speed that `run` reports, with this machine as the target."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import NamedTuple, get_args

from piq_hw.bench._measure import Figure, Settings
from piq_hw.bench._this_machine import measure_target
from piq_hw.conversion import quantize_model
from piq_hw.cost.counting.samples import random_file, stored_as
from piq_hw.errors import ToolError
from piq_hw.families.registry import read_config
from piq_hw.formats.catalogue import get_format
from piq_hw.formats.chunks import core_count
from piq_hw.loading import Model, load
from piq_hw.runtime.machines import NativeMachine
from piq_hw.simulation import simulate
from piq_hw.targets.schema import CpuTarget, Kernels


class _Case(NamedTuple):
    format: str
    context: int
    cache: str


_CASES = (
    _Case("piq3", 32, "float32"),
    _Case("piq3", 480, "float32"),
    _Case("piq3", 480, "int8"),
    _Case("piq2", 128, "float32"),
    _Case("piq8", 128, "float32"),
)
_TOKENS, _TRIES = 32, 3
_TINY = {
    "model_type": "llama",
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "vocab_size": 16,
}


def run(settings: Settings) -> Iterator[Figure]:
    counted = [name for name in NativeMachine().kernels() if name in get_args(Kernels)]
    if not counted:
        raise ToolError("this CPU runs none of the kernels that estimates know. Use another.")
    with tempfile.TemporaryDirectory() as folder:
        models = {}
        for format in dict.fromkeys(case.format for case in _CASES):
            quantize_model(settings.model, Path(folder, f"{format}.piq"), format, fast=True)
            models[format] = load(Path(folder, f"{format}.piq"))
        yield from _compare("native", measure_target("native", counted[0], core_count()), models)
        yield from _compare("wasm", measure_target("wasm", "simd128", 1), models)


def _compare(backend: str, target: CpuTarget, models: dict[str, Model]) -> Iterator[Figure]:
    cpu, memory, errors, net_errors = target.cpu, target.memory, [], []
    yield Figure(f"{cpu.kernels}: clock", cpu.clock_mhz, "MHz")
    yield Figure(
        f"{cpu.kernels}: a product in cache", cpu.instructions_per_cycle, "instructions a cycle"
    )
    yield Figure(f"{cpu.kernels}: reading", memory.megabytes_per_second, "MB/s")
    yield Figure(f"{cpu.kernels}: one core reading", memory.core_megabytes_per_second or 0, "MB/s")
    backend = f"{backend}:{cpu.kernels}"
    python = _python_seconds(backend)
    yield Figure(f"{cpu.kernels}: Python's share of a token", python * 1e6, "us")
    for format, context, cache in _CASES:
        model = models[format]
        context = min(context, model.file.whole_model().max_context - _TOKENS)
        for threads in sorted({1, cpu.cores}):
            measured = _measure(model, backend, context, cache, threads)
            estimate = simulate(model, target=target, context=context, cache=cache, threads=threads)
            errors.append(100 * (estimate.tokens_per_second / measured - 1))
            net_errors.append(100 * (estimate.tokens_per_second * (1 / measured - python) - 1))
            name = f"{cpu.kernels} x{threads}, {format}, {context} in {cache}"
            yield Figure(name, measured, "tokens/s")
            yield Figure(f"{name}: error", errors[-1], "%")
    for label, each in (("", errors), (", without Python", net_errors)):
        yield Figure(f"{cpu.kernels}: mean size of the error{label}", mean(map(abs, each)), "%")
        yield Figure(f"{cpu.kernels}: worst error{label}", max(each, key=abs), "%")


def _python_seconds(backend: str) -> float:
    """What `run` takes for a token of a model with next to no work."""
    model = read_config(_TINY)
    with random_file(model, stored_as(model, get_format("piq3"), transformed=False)) as path:
        return 1 / _measure(load(path), backend, _TOKENS, "float32", 1)


def _measure(model: Model, backend: str, context: int, cache: str, threads: int) -> float:
    """The best speed over tokens whose mean context is `context`."""
    prompt = [1] * (context - _TOKENS // 2)
    runs = (
        model.run(prompt, _TOKENS, backend=backend, cache=cache, threads=threads, ignore_stop=True)
        for _ in range(_TRIES)
    )
    return max(run.tokens_per_second or 0 for run in runs)
