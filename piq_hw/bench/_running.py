"""Finding benchmarks by name."""

import pkgutil
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from piq_hw.bench._generated import GENERATED, generated_checkpoint
from piq_hw.bench._measure import Figure, Settings
from piq_hw.errors import InputError, unknown_name

QUICK = ("estimate", "rtl", "area")
"""Those that run when none is named."""
COMMANDS = "commands"


def benchmark_names() -> list[str]:
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    return [module.name for module in found if not module.name.startswith("_")]


def locate_model(name: str) -> str:
    return str(generated_checkpoint()) if name == GENERATED else name


def run_benchmark(name: str, settings: Settings | None = None) -> Iterator[Figure]:
    if name.lower() not in benchmark_names():
        raise unknown_name("benchmark", name, benchmark_names())
    settings = settings or Settings()
    if name.lower() != COMMANDS:
        if settings.more_models or settings.rows:
            raise InputError(f"{name} takes one --model and no --row. Those are for {COMMANDS}.")
        settings = replace(settings, model=locate_model(settings.model))
    yield from import_module(f"piq_hw.bench.{name.lower()}").run(settings)
