"""A design's area without synthesis: its circuits, at prices fitted to Yosys's counts."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from piq_hw.cost.accelerator_circuits import add_buses
from piq_hw.cost.circuits import Circuits
from piq_hw.cost.engine_circuits import add_engine
from piq_hw.hardware.accelerator import Accelerator
from piq_hw.hardware.design import Design

PRICES_FILE = Path(__file__).with_name("area.json")
"""`python -m piq_hw.engines.area_prices` writes it."""


@dataclass(frozen=True)
class Resources:
    luts: int = 0
    flip_flops: int = 0
    dsps: int = 0
    block_rams: float = 0

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(**{name: n + getattr(other, name) for name, n in vars(self).items()})


def circuits_of(design: Design | Accelerator, family: str) -> Circuits:
    tally = Circuits(family)
    add_engine(tally, design if isinstance(design, Design) else design.engine)
    if isinstance(design, Accelerator):
        add_buses(tally, design)
    return tally


def predict_area(design: Design | Accelerator, family: str) -> Resources:
    """Of an engine or an accelerator, with the family's primitives and its DSPs."""
    return priced(circuits_of(design, family))


def priced(tally: Circuits) -> Resources:
    prices = _prices()[tally.family]
    luts, flip_flops = (
        round(sum(getattr(tally, kind) * price for kind, price in prices[resource].items()))
        for resource in ("luts", "flip_flops")
    )
    return Resources(tally.ram_luts + luts, flip_flops, tally.dsps, tally.block_rams)


@cache
def _prices() -> dict[str, dict[str, dict[str, float]]]:
    return dict(json.loads(PRICES_FILE.read_bytes()))
