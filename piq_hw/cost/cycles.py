"""The exact cycles of one job, in a time that does not grow with its size.

Three stages follow each other: the memory, the passes over tiles, and the scalers. A job takes
as long as its slowest path, which follows the memory up to some word, the passes from there up
to some block dot, and the scalers to the end. Along such a path time is linear in the panel, the
block, the tile and the set at which it changes stage, so only the ends of each range can win.
"""

from dataclasses import dataclass
from fractions import Fraction

from piq_hw.hardware.design import BUNDLE_SETS, ceil_div
from piq_hw.hardware.job import Job

_PIPELINE = 17
"""From a set's last word to its first sums, but for the adder tree; and the job's own cycle."""


@dataclass(frozen=True)
class WordSupply:
    """Weights as memory delivers them. It starts with the job, and may run ahead of the engine."""

    cycles_per_word: Fraction = Fraction(1)
    latency: int = 0

    def arrival(self, word: int) -> int:
        """The first cycle that offers this word. The job is taken in cycle 0."""
        cycles, words = self.cycles_per_word.as_integer_ratio()
        return self.latency + max(word + 1, ceil_div((word + 1) * cycles, words))


def job_cycles(job: Job, supply: WordSupply) -> int:
    """From the cycle that takes the job to the one that gives its last sums, both included."""
    design = job.design
    per_word, set_cycles = design.sets_per_scale_word, design.slices // design.scalers
    first, full = (
        _Panel(job, n * BUNDLE_SETS) for n in (job.first_panel_bundles, job.panel_bundles)
    )
    all_sets = job.bundles * BUNDLE_SETS * job.blocks
    # The first tile arrives and is tabulated; the job and the swap take a cycle each.
    start_up = design.group + design.build_cycles + 2

    held_up = finish = 0
    for panel_number in _ends(job.panels):
        panel = full if panel_number else first
        panel_start = first.whole + full.whole * (panel_number - 1) if panel_number else _Span()
        for block in _ends(job.blocks):
            block_start = panel_start + panel.before(block)
            plain_passes = (design.tiles_per_block if block else job.short_tiles) - 1
            for passes in sorted({1, plain_passes}) if plain_passes else ():
                end = block_start + panel.plain_pass * passes
                held_up = max(held_up, supply.arrival(end.words - 1) + 1 - start_up - end.cycles)

            start = block_start + panel.plain_pass * plain_passes
            for row_set in {0, per_word - 1, panel.sets - per_word, panel.sets - 1}:
                word = (row_set + 1) * job.planes + row_set // per_word
                on_time = start_up + start.cycles + word
                taken = max(on_time + held_up, supply.arrival(start.words + word))
                finish = max(finish, taken + (all_sets - start.sets - row_set) * set_cycles)
            end = start + panel.scaled_pass
            held_up = max(held_up, supply.arrival(end.words - 1) + 1 - start_up - end.cycles)
    return finish + design.tree_levels + _PIPELINE


def _ends(count: int) -> list[int]:
    """Number 0 is unlike the rest; of those, a path may change stage in two that are adjacent."""
    return sorted({n for n in (0, 1, 2, count - 2, count - 1) if 0 <= n < count})


@dataclass(frozen=True)
class _Span:
    """A stretch of the stream: its words, its cycles if they all come on time, and its dots."""

    words: int = 0
    cycles: int = 0
    sets: int = 0

    def __add__(self, other: "_Span") -> "_Span":
        return _Span(self.words + other.words, self.cycles + other.cycles, self.sets + other.sets)

    def __mul__(self, count: int) -> "_Span":
        return _Span(self.words * count, self.cycles * count, self.sets * count)


class _Panel:
    def __init__(self, job: Job, sets: int) -> None:
        design = job.design
        codes = sets * job.planes
        with_scales = codes + sets // design.sets_per_scale_word
        self.sets = sets
        self.plain_pass = _Span(codes, max(codes, design.build_cycles))
        self.scaled_pass = _Span(with_scales, max(with_scales, design.build_cycles), sets)
        self._short_block = self.plain_pass * (job.short_tiles - 1) + self.scaled_pass
        self._block = self.plain_pass * (design.tiles_per_block - 1) + self.scaled_pass
        self.whole = self.before(job.blocks)

    def before(self, block: int) -> _Span:
        return self._short_block + self._block * (block - 1) if block else _Span()
