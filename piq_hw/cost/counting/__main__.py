"""Counts the kernels that are named, or all, as they are now, and updates `instructions.json`."""

import json
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import numpy as np
from scipy.optimize import nnls

from piq_hw.cost.counting.meters import Meter
from piq_hw.cost.counting.rv32 import counted_samples
from piq_hw.cost.counting.samples import fitting_samples
from piq_hw.cost.rv32 import KERNELS as RV32
from piq_hw.cost.work import PRICES, Units
from piq_hw.files import replacing
from piq_hw.targets.schema import Kernels


def fit_prices(kernels: str) -> dict[str, float]:
    """The instructions of each unit that give the least relative error, none below zero."""
    samples = _counted(kernels)
    units = sorted({unit for own, _ in samples for unit in own})
    shares = np.array([[own.get(unit, 0) / count for unit in units] for own, count in samples])
    prices = nnls(shares, np.ones(len(samples)))[0]
    errors = np.abs(shares @ prices - 1)
    print(f"{kernels}: off by {errors.mean():.2%} on average, and {errors.max():.2%} at most")
    return {unit: round(float(price), 2) for unit, price in zip(units, prices, strict=True)}


def _counted(kernels: str) -> Sequence[tuple[Units, int]]:
    if kernels == RV32:
        return list(counted_samples())
    meter = Meter(kernels)
    return [(sample.units, sample.count(meter)) for sample in fitting_samples()]


def main() -> None:
    names = sys.argv[1:] or [*get_args(Kernels), RV32]
    with ThreadPoolExecutor(2) as pool:
        fitted = dict(zip(names, pool.map(fit_prices, names), strict=True))
    prices = json.loads(PRICES.read_bytes()) | fitted
    with replacing(PRICES) as path:
        path.write_text(json.dumps(prices, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
