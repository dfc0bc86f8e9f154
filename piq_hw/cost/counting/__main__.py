"""Writes `instructions.json` again, from the kernels as they are now."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import get_args

import numpy as np
from scipy.optimize import nnls

from piq_hw.cost.counting.meters import Meter
from piq_hw.cost.counting.samples import Sample, fitting_samples
from piq_hw.cost.work import PRICES
from piq_hw.files import replacing
from piq_hw.targets.schema import Kernels


def fit_prices(samples: Sequence[Sample], kernels: str) -> dict[str, float]:
    """The instructions of each unit that give the least relative error, none below zero."""
    meter, units = Meter(kernels), sorted({unit for sample in samples for unit in sample.units})
    counts = np.array([sample.count(meter) for sample in samples])
    shares = np.array([[sample.units[unit] for unit in units] for sample in samples])
    shares = shares / counts[:, None]
    prices = nnls(shares, np.ones(len(samples)))[0]
    errors = np.abs(shares @ prices - 1)
    print(f"{kernels}: off by {errors.mean():.2%} on average, and {errors.max():.2%} at most")
    return {unit: round(float(price), 2) for unit, price in zip(units, prices, strict=True)}


def main() -> None:
    samples = list(fitting_samples())
    with ThreadPoolExecutor(2) as pool:
        fitted = pool.map(partial(fit_prices, samples), get_args(Kernels))
    prices = dict(zip(get_args(Kernels), fitted, strict=True))
    with replacing(PRICES) as path:
        path.write_text(json.dumps(prices, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
