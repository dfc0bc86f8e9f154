"""Choose each matrix's format, so that a file of a given size errs least."""

import heapq
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from piq_hw.errors import InputError
from piq_hw.formats.catalogue import BLOCK, Format, get_format
from piq_hw.formats.chunks import row_chunks
from piq_hw.formats.weights import Weights
from piq_hw.quantizers.nearest import quantize
from piq_hw.quantizers.plan import Plan

_LADDER = ("ternary5", "piq2", "piq3", "piq4", "piq6", "piq8")
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmg])(i?))?b?", re.IGNORECASE)


def parse_size(size: int | str) -> int:
    """Bytes, from a number or from a text such as `30MB` or `512KiB`."""
    if not (match := _SIZE.fullmatch(str(size).strip())):
        raise InputError(f"the budget {size!r} is no size. Write it as 30MB, 1.5GB or 512KiB.")
    number, prefix, binary = match.groups()
    power = " kmg".index((prefix or " ").lower())
    return round(float(number) * math.pow(1024 if binary else 1000, power))


class Budget:
    """Made before anything is measured, so that a budget that cannot be kept is refused at once."""

    def __init__(self, plan: Plan, limit: int, file_bytes: Callable[[Plan], int]) -> None:
        self._plan, self._limit, self._file_bytes = plan, limit, file_bytes
        ladder = map(get_format, _LADDER)
        self._ladder = [format for format in ladder if format.allows_mid_rise or not plan.mid_rise]
        self._least = file_bytes(self._plan_at(dict.fromkeys(plan.free, 0)))
        if self._least > limit:
            raise InputError(
                f"the smallest file for this model has {self._least:,} bytes, more than the "
                f"budget of {limit:,}. Raise it to {math.ceil(self._least / 1e4) / 100:g}MB."
            )

    def spend(self, sensitivities: Mapping[str, float]) -> Plan:
        """Each matrix's error is taken as its sensitivity times its format's squared error."""
        spare = self._limit - self._least
        while True:
            plan = self._plan_at(self._climb(sensitivities, spare))
            # The header grows a little with the numbers in it.
            if (excess := self._file_bytes(plan) - self._limit) <= 0:
                return plan
            spare -= max(excess, (self._limit - self._least - spare))

    def _climb(self, sensitivities: Mapping[str, float], spare: int) -> dict[str, int]:
        """Take the step up the ladder that gains most for each byte, for as long as any fits."""
        shapes = {spec.name: spec.shape for spec in self._plan.specs}
        rungs = dict.fromkeys(self._plan.free, 0)
        steps: list[tuple[float, str, int]] = []

        def offer(name: str) -> None:
            if rungs[name] + 1 < len(self._ladder) and name not in self._plan.ternary:
                now, then = self._ladder[rungs[name] : rungs[name] + 2]
                price = then.matrix_bytes(*shapes[name]) - now.matrix_bytes(*shapes[name])
                gain = sensitivities[name] * (self._error(now) - self._error(then))
                heapq.heappush(steps, (-gain / price if price else -math.inf, name, price))

        for name in rungs:
            offer(name)
        while steps:
            _, name, price = heapq.heappop(steps)
            if price <= spare:
                spare -= price
                rungs[name] += 1
                offer(name)
        return rungs

    def _error(self, format: Format) -> float:
        return _gaussian_error(self._plan.on_best_grid(format))

    def _plan_at(self, rungs: Mapping[str, int]) -> Plan:
        return replace(self._plan, formats={name: self._ladder[at] for name, at in rungs.items()})


def energy(weights: Weights) -> float:
    """The sensitivity of a bare matrix: under it, a budget lowers the total squared error."""
    chunks = (weights.read(rows) for rows in row_chunks(*weights.shape))
    return math.fsum(np.square(chunk, dtype=np.float64).sum() for chunk in chunks)


@cache
def _gaussian_error(format: Format) -> float:
    weights = np.random.default_rng(0).standard_normal((64, BLOCK), np.float32)
    return float(np.mean((quantize(weights, format, search=True).dequantize() - weights) ** 2))
