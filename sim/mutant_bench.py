"""Runs the tests of another bench, each with a mutant switched on."""

from importlib import import_module
from typing import Any

import cocotb
from bench_setup import SETTINGS

from piq_hw.engines.benches import bench_of

BENCH = import_module(bench_of(SETTINGS.design))


@cocotb.test()
@cocotb.parametrize(number=list(range(len(SETTINGS.tests))))
async def trial(dut: Any, number: int) -> None:
    assert SETTINGS.mutants
    dut.mutant.value, dut.trial.value = SETTINGS.mutants[number], number
    await getattr(BENCH, SETTINGS.tests[number]).func(dut)
