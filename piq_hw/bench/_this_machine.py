"""This machine as a CPU target, from measurements that run no model."""

import ctypes
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import cast

import numpy as np

from piq_hw.bench._bandwidth import read_bandwidth
from piq_hw.cost.work import all_units, instructions, token_work
from piq_hw.families.registry import bare_spec
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.quantizers.nearest import quantize
from piq_hw.runtime.builds import c_compiler
from piq_hw.runtime.session import Product
from piq_hw.targets.schema import Cpu, CpuTarget, Kernels, MainMemory
from piq_hw.toolchain.builds import cached_build
from piq_hw.toolchain.programs import run

# Each operation waits one cycle for the one before.
_CHAIN = """
unsigned chain(unsigned x, unsigned y, unsigned rounds) {
    while (rounds--) x += y, y ^= x, x += y, y ^= x;
    return y;
}
"""
_CHAIN_CYCLES, _ROUNDS = 4, 1 << 20
_IN_CACHE, _REPEATS = (512, 1024), 100
_HANDOVER_NS = 500
"""Assumed, as for the built-in targets."""


def measure_target(backend: str, kernels: str, cores: int) -> CpuTarget:
    clock = _clock_hertz()
    cpu = Cpu(
        kernels=cast(Kernels, kernels),
        cores=cores,
        clock_mhz=clock / 1e6,
        instructions_per_cycle=_instructions_per_second(backend, kernels) / clock,
        cache_bytes=_last_cache_bytes(),
        handover_ns=_HANDOVER_NS,
    )
    memory = MainMemory(
        bytes=1 << 50,
        megabytes_per_second=read_bandwidth(cores) / 1e6,
        core_megabytes_per_second=read_bandwidth(1) / 1e6,
    )
    return CpuTarget(name="this machine", cpu=cpu, memory=memory)


def _clock_hertz() -> float:
    def build(folder: Path) -> None:
        (folder / "chain.c").write_text(_CHAIN, encoding="utf-8")
        command = [*c_compiler(), "-O2", "-shared", "-fPIC", "chain.c", "-o", "chain.so"]
        run("the C compiler", command, folder)

    chain = ctypes.CDLL(str(cached_build("clock", [_CHAIN], build) / "chain.so")).chain
    return _CHAIN_CYCLES * _ROUNDS / _best_time(lambda: chain(1, 2, _ROUNDS))


def _instructions_per_second(backend: str, kernels: str) -> float:
    """In one piq3 product that stays in the cache."""
    random = np.random.default_rng(0)
    tensor = quantize(random.standard_normal(_IN_CACHE, np.float32), "piq3")
    product, x = Product(f"{backend}:{kernels}", tensor), random.standard_normal(_IN_CACHE[1], "f")
    work = token_work([StoredTensor(bare_spec("matrix", _IN_CACHE), tensor.format)])
    counted = instructions(all_units(work), kernels)
    return _REPEATS * counted / _best_time(lambda: product(x, 1, _REPEATS))


def _last_cache_bytes() -> int | None:
    """Only Linux tells."""
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max((1024 * int(size.read_text().strip("K\n")) for size in sizes), default=None)


def _best_time(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=100))
