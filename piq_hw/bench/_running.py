"""Finding benchmarks by name."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from piq_hw.bench._measure import Figure, Settings
from piq_hw.errors import unknown_name

QUICK = ("estimate", "rtl", "area")
"""Those that run when none is named."""


def benchmark_names() -> list[str]:
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    return [module.name for module in found if not module.name.startswith("_")]


def run_benchmark(name: str, settings: Settings | None = None) -> Iterator[Figure]:
    if name.lower() not in benchmark_names():
        raise unknown_name("benchmark", name, benchmark_names())
    yield from import_module(f"piq_hw.bench.{name.lower()}").run(settings or Settings())
