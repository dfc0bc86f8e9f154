"""The Pareto front of a board's designs, and the best of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from piq_hw.cost.quality import gaussian_error
from piq_hw.errors import InputError
from piq_hw.exploration.results import Choice, Point
from piq_hw.exploration.sweep import Candidate
from piq_hw.formats.catalogue import DEFAULT_FORMAT, get_format
from piq_hw.tables import figure_text

WORTH_RUNNING = 0.35
"""A KL a little above what `quantize` gives by default on the models that were measured."""

_AS_FAST = 0.95
_AS_GOOD = 1.1
_NO_LOSS = 0.005
"""Within these of the best, a design counts as its equal."""
_NEAR_THE_LEAST = 1.25


@dataclass(frozen=True)
class Constraints:
    min_tokens_per_second: float | None = None
    max_kl: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} is {value:g}. Give a number above 0.")

    def most_loss(self, points: Sequence[Point]) -> float:
        """Formats that the user fixed are accepted, however poor."""
        if self.max_kl:
            return self.max_kl
        bare = points[0].kl is None
        usual = gaussian_error(get_format(DEFAULT_FORMAT).levels) if bare else WORTH_RUNNING
        return max(usual, _NEAR_THE_LEAST * min(point.loss for point in points))


def mark_front(points: Sequence[Point]) -> None:
    """Of those that fit, the ones that no other beats on a figure without losing on another."""
    costs = {p: (p.loss, -p.tokens_per_second, p.memory_bytes, p.luts or 0) for p in points}
    front, count = np.empty((len(points), 4)), 0
    # In this order, only an earlier design can beat a later one.
    for point in sorted(points, key=costs.__getitem__):
        no_worse = front[:count][(front[:count] <= costs[point]).all(axis=1)]
        point.on_front = point.fits and not (no_worse < costs[point]).any()
        if point.on_front:
            front[count], count = costs[point], count + 1


def choose(designs: Sequence[Candidate], constraints: Constraints, most_loss: float) -> Choice:
    """For one board. It marks the points."""
    points, least_speed = [design.point for design in designs], constraints.min_tokens_per_second
    mark_front(points)
    for point in points:
        point.best = False
        point.meets_constraints = (
            point.fits and point.loss <= most_loss and point.tokens_per_second >= (least_speed or 0)
        )
    allowed = [point for point in points if point.meets_constraints and point.on_front]
    if not allowed:
        return Choice(points[0].target, None, _why_none(designs, constraints, most_loss))
    if least_speed and not constraints.max_kl:
        reason = f"The best quality at {figure_text(least_speed)} {_unit(points[0])} or more."
    else:
        fastest = max(point.tokens_per_second for point in allowed)
        allowed = [point for point in allowed if point.tokens_per_second >= _AS_FAST * fastest]
        reason = f"The best quality among the fastest with {_limit(points[0], most_loss)}."
    least_loss = min(point.loss for point in allowed)
    best = min(
        (point for point in allowed if point.loss <= _AS_GOOD * least_loss + _NO_LOSS),
        key=lambda point: (point.luts or 0, -point.tokens_per_second, point.memory_bytes),
    )
    best.best = True
    if (best.kl or 0) > WORTH_RUNNING:
        reason += f" Above a KL of {WORTH_RUNNING}, expect clearly worse text."
    return Choice(best.target, best, reason)


def _why_none(designs: Sequence[Candidate], constraints: Constraints, most_loss: float) -> str:
    fitting = [design.point for design in designs if design.point.fits]
    if not fitting:
        smallest = min(designs, key=_distance_from_fitting)
        advised = smallest.estimator.estimate(smallest.board.target, smallest.options).problem
        problem = " ".join((advised or smallest.point.problem or "").splitlines())
        point = smallest.point
        quality = "" if point.kl is None else f" (a KL of about {point.kl:.2g})"
        return f"No design that was tried fits. Even with {point.formats()}{quality}, {problem}"
    if good := [point for point in fitting if point.loss <= most_loss]:
        fastest = max(good, key=lambda point: point.tokens_per_second)
        return (
            f"Too slow. The fastest design with {_limit(fastest, most_loss)} gives "
            f"{figure_text(fastest.tokens_per_second)} {_unit(fastest)}, not "
            f"{figure_text(constraints.min_tokens_per_second or 0)}."
        )
    best = min(fitting, key=lambda point: point.loss)
    cause = f"Nothing that fits has {_limit(best, most_loss)}. The nearest is {best.formats()}"
    if best.kl is None:
        return f"{cause}; -f {best.format} accepts it."
    return f"{cause}, {best.kl_basis} at {best.kl:.3g}; a higher --max-kl accepts it."


def _distance_from_fitting(design: Candidate) -> tuple[float, ...]:
    memories, point = design.point.estimate.memories, design.point
    excess = sum(max(0, memory.needed - memory.available) for memory in memories)
    return excess, point.luts or 0, point.memory_bytes


def _limit(point: Point, most_loss: float) -> str:
    return f"a {'squared error' if point.kl is None else 'KL'} of at most {most_loss:.3g}"


def _unit(point: Point) -> str:
    return "tokens/s" if point.context else "products/s"
