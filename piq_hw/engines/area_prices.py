"""Fits the prices of `piq_hw.cost.area` to Yosys's counts. Run it after a change to the RTL.

It synthesizes each sample once for each family, which takes about a quarter of an hour.
"""

import json
from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from piq_hw.cost.area import PRICES_FILE, circuits_of
from piq_hw.cost.circuits import LOGIC, Circuits
from piq_hw.hardware import accelerator, ports
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.design import Design, design_engine
from piq_hw.rtl.verilog import accelerator_verilog, engine_verilog
from piq_hw.toolchain.synthesis import FAMILIES, Area, synthesize

SAMPLES: tuple[Design | Accelerator, ...] = (
    design_engine("piq3", 5, max_columns=1024),
    design_engine("piq3", 128),
    design_engine("ternary", 64, tile=32, scalers=2),
    design_engine("piq3", 5, datapath="adders", max_columns=2048),
    design_engine("piq2", 48, datapath="adders"),
    design_engine("nf3", 11, max_columns=1024),
    Accelerator(design_engine("piq3", 11, datapath="adders", max_columns=4096), 1, 2),
    Accelerator(design_engine("ternary", 96), 2, 8, latency=60),
    Accelerator(design_engine("piq4", 32, tile=32, scalers=2), 1, 16),
)


def count(design: Design | Accelerator, family: str) -> Area:
    if isinstance(design, Design):
        return synthesize(engine_verilog(design, family), ports.TOP, family)
    return synthesize(accelerator_verilog(design, family), accelerator.TOP, family)


def fit(tallies: Sequence[Circuits], areas: Sequence[Area]) -> dict[str, dict[str, float]]:
    """The prices, none below zero, with the least squared relative error."""

    def prices(kinds: Sequence[str], totals: list[int], known: list[int]) -> dict[str, float]:
        amounts = np.array([[getattr(tally, kind) for kind in kinds] for tally in tallies])
        whole = np.array(totals)
        found, _ = nnls(amounts / whole[:, None], 1 - np.array(known) / whole)
        return {kind: round(float(price), 3) for kind, price in zip(kinds, found, strict=True)}

    return {
        "luts": prices(LOGIC, [a.luts for a in areas], [t.ram_luts for t in tallies]),
        "flip_flops": prices(["registers"], [a.flip_flops for a in areas], [0] * len(areas)),
    }


if __name__ == "__main__":
    fitted = {
        family: fit(
            [circuits_of(sample, family) for sample in SAMPLES],
            [count(sample, family) for sample in SAMPLES],
        )
        for family in FAMILIES
    }
    PRICES_FILE.write_text(json.dumps(fitted, indent=2) + "\n", encoding="utf-8")
