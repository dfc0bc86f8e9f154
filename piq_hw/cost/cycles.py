"""The exact cycles of one job, in a time that does not grow with its rows.

Three stages follow each other: the memory, the passes over tiles, and the scalers. A job takes
as long as its slowest path, which follows the memory up to some word, the passes from there up
to some block dot, and the scalers to the end. Along such a path time is linear in the panels at
which it changes stage, but for a ripple that repeats, so only the first and last few can win.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from piq_hw.hardware.design import BUNDLE_SETS
from piq_hw.hardware.job import Job

_PIPELINE = 18
"""From a set's last word to its first sums, but for the adder tree; and the job's own cycle."""
_ROW_PIPELINE = 7
"""The stages of a scaler that follows adders or multipliers, and the job's own cycle."""

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class WordSupply:
    """Weights as memory delivers them. It may run ahead of the engine."""

    cycles_per_word: Fraction = Fraction(1)
    latency: int = 0
    beats_per_word: Fraction = Fraction(1)
    """A word comes with the beat of the bus that holds its last byte."""

    def arrival(self, word: Any) -> Any:
        """The first cycle that can take this word, or these. The job is taken in cycle 0."""
        beats, period = self.beats_per_word.as_integer_ratio()
        cycles, per_beats = (self.cycles_per_word / self.beats_per_word).as_integer_ratio()
        # How far the first words lag behind one a cycle. Each later period adds the same to it.
        first = np.arange(2 * period)
        lag = -(-(first + 1) * beats // period) * cycles - first * per_beats
        growth = max(0, int(lag[period] - lag[0]))
        periods = np.maximum(word // period - 1, 0)
        whole, part = divmod(growth, per_beats)
        behind = np.maximum.accumulate(lag)[word - periods * period] + part * periods
        return self.latency + word + whole * periods - (-behind // per_beats)


def job_cycles(job: Job, supply: WordSupply) -> int:
    """From the cycle that takes the job to the one that gives its last sums, both included."""
    return (_row_cycles if job.design.by_rows else _panel_cycles)(job, supply)


def _panel_cycles(job: Job, supply: WordSupply) -> int:
    design = job.design
    per_word, set_cycles = design.sets_per_scale_word, design.slices // design.scalers
    # The first tile arrives and is tabulated; the job and the swap take a cycle each.
    start_up = design.group + design.build_cycles + 2

    panels = _ends(job.panels, 2 * supply.beats_per_word.denominator + 2)[:, None]
    first_sets, full_sets = (n * BUNDLE_SETS for n in (job.first_panel_bundles, job.panel_bundles))
    sets = np.where(panels, full_sets, first_sets)
    scaled = np.arange(job.tiles)[::-1] % design.tiles_per_block == 0

    def before_each(passes: Integers) -> Integers:
        """Sums over all earlier passes of the job, those of the panels left out too."""
        whole = passes.sum(axis=1)
        earlier = np.where(panels, whole[0] + (panels - 1) * whole[-1], 0)
        sums: Integers = earlier + passes.cumsum(axis=1) - passes
        return sums

    words = sets * job.planes + scaled * (sets // per_word)
    cycles = np.maximum(words, design.build_cycles)
    first_word, on_time = before_each(words), start_up + before_each(cycles)
    late = supply.arrival(first_word + words - 1) + 1 - on_time - cycles
    held_up = np.maximum.accumulate(np.append(0, late))[:-1].reshape(late.shape)

    row_set = np.minimum(np.arange(full_sets)[:, None, None], sets - 1)
    word = (row_set + 1) * job.planes + row_set // per_word
    taken = np.maximum(
        (on_time + held_up)[:, scaled] + word, supply.arrival(first_word[:, scaled] + word)
    )
    all_sets = job.bundles * BUNDLE_SETS * job.blocks
    sets_left = all_sets - before_each(scaled * sets)[:, scaled] - row_set
    return int((taken + sets_left * set_cycles).max()) + design.tree_levels + _PIPELINE


def _row_cycles(job: Job, supply: WordSupply) -> int:
    """Adders and multipliers take a word a cycle, but scales wait until the last ones are used.

    So the slowest path follows the activations to some tile, or the memory to some scales.
    """
    design = job.design
    tiles = np.r_[job.short_tiles, [design.tiles_per_block] * (job.blocks - 1)].astype(np.int64)
    words = tiles * job.planes + 1
    cycles = np.maximum(words, design.dot_cycles + design.scaler_turns + 1)

    sets = _ends(job.bundles, 2 * supply.beats_per_word.denominator + 2)[:, None]
    scales = job.codebook_words + sets * words.sum() + words.cumsum() - 1
    to_last_scales = (job.bundles - sets) * cycles.sum() - cycles.cumsum()
    from_memory = (supply.arrival(scales) + to_last_scales).max()
    # A block's codes wait for its first tile, or else for its last.
    loaded = design.group * tiles.cumsum() + 1
    last_codes = np.maximum(job.planes, tiles * job.planes - design.group * (tiles - 1))
    from_activations = (loaded + last_codes + to_last_scales[0]).max()
    last_scales = int(max(from_memory, from_activations))
    return last_scales + design.dot_cycles + design.scaler_turns + _ROW_PIPELINE


def _ends(count: int, reach: int) -> Integers:
    ends = [*range(min(reach, count)), *range(max(reach, count - reach), count)]
    return np.array(ends, np.int64)
