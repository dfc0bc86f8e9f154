"""The two ways to cut a weight into planes of small digits.

A table holds signed sums of a few activations. Both digit sets are symmetric about zero, so a
table keeps one sum of each opposite pair and the stream says whether to add or subtract it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, pairwise

from piq_hw.formats.catalogue import Format

MAX_LEVEL = 255
"""The largest magnitude that a weight's digits may spell."""


@dataclass(frozen=True)
class Step:
    """One cycle of filling a table: add `factor` x the activation in `column`."""

    column: int
    factor: int
    address: int | None
    """Where the running sum is then stored."""


def _bit_walk(group: int) -> tuple[Step, ...]:
    """Column 0 is added; address bit j subtracts column j + 1. Visits in Gray order."""
    steps = [Step(column, 1, 0 if column == group - 1 else None) for column in range(group)]
    for before, after in pairwise(n ^ n >> 1 for n in range(1 << group - 1)):
        steps.append(Step((before ^ after).bit_length(), -2 if after > before else 2, after))
    return tuple(steps)


def _trit_walk(group: int) -> tuple[Step, ...]:
    """The address is the trits' value in balanced ternary. One trit moves by one at each step."""
    steps, trits, value = [Step(0, 0, 0)], [0] * group, 0

    def move(column: int, by: int) -> None:
        nonlocal value
        trits[column] += by
        value += by * 3**column
        steps.append(Step(column, by, value))

    def sweep(columns: int) -> None:
        """From one corner of the lowest `columns` trits, through all their values."""
        if columns:
            direction = -trits[columns - 1]
            sweep(columns - 1)
            for _ in range(2):
                move(columns - 1, direction)
                sweep(columns - 1)

    for top in range(group):
        move(top, 1)
        sweep(top)
    return tuple(steps)


@dataclass(frozen=True)
class Digits:
    radix: int
    max_group: int
    """Columns that one 16-entry table covers."""
    walk: Callable[[int], tuple[Step, ...]]

    @property
    def only_odd(self) -> bool:
        """Digits of -1 and 1 spell odd numbers alone; the engine subtracts 1 for the others."""
        return self.radix == 2

    def reach(self, planes: int) -> int:
        """The largest number that `planes` digits spell."""
        return int(self.radix**planes - 1) // (self.radix - 1)

    def doubles(self, format: Format) -> bool:
        """Whether the digits spell 2 x code + 1 rather than the code."""
        return self.only_odd or format.mid_rise

    def planes_for(self, format: Format) -> int:
        ends = format.codebook or (format.code_min, format.code_max)
        return self._planes(max(abs(2 * c + 1 if self.doubles(format) else c) for c in ends))

    @property
    def max_planes(self) -> int:
        return self._planes(MAX_LEVEL)

    def _planes(self, level: int) -> int:
        return next(planes for planes in count(1) if self.reach(planes) >= level)


BITS = Digits(2, 5, _bit_walk)
TRITS = Digits(3, 3, _trit_walk)
