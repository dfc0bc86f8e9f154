"""The closed form against a walk over every word. tests/fpga holds it to the Verilog."""

import math
from fractions import Fraction

import numpy as np
import pytest

from piq_hw.cost.cycles import WordSupply, job_cycles
from piq_hw.formats.catalogue import MAX_ROWS, get_format, list_formats
from piq_hw.hardware.design import DATAPATHS, design_engine
from piq_hw.hardware.job import Job
from piq_hw.rtl.queue import DEPTH
from piq_hw.simulators.cases import random_job


def offered(supply, word):
    beats = math.ceil((word + 1) * supply.beats_per_word)
    return supply.latency + math.ceil(beats * supply.cycles_per_word / supply.beats_per_word)


def walked_cycles(job, supply):
    """Also models the queue filling up, which the closed form claims never matters."""
    design = job.design
    start, word, scaled = design.group + design.build_cycles + 2, 0, []
    queued_sets = DEPTH // 2 // design.fold - design.sets_per_scale_word
    for panel in range(job.panels):
        for tiles_left in reversed(range(job.tiles)):
            ends_block, taken = tiles_left % design.tiles_per_block == 0, start - 1
            for row_set in range(4 * (job.panel_bundles if panel else job.first_panel_bundles)):
                scales = ends_block and row_set % design.sets_per_scale_word == 0
                if scales and len(scaled) >= queued_sets:
                    taken = max(taken, scaled[-queued_sets] + design.tree_levels + 8)
                for _ in range(job.planes + scales):
                    taken, word = max(taken + 1, offered(supply, word)), word + 1
                if ends_block:
                    scaled.append(max([taken, *scaled[-1:]]) + design.slices // design.scalers)
            start = max(taken + 1, start + design.build_cycles)
    return scaled[-1] + design.tree_levels + 18


def walked_by_rows(job, supply):
    design, word = job.design, job.codebook_words
    arrivals = supply.arrival(np.arange(job.weight_words)).tolist()
    taken, room = arrivals[word - 1] if word else 0, 0
    for _ in range(job.bundles):
        for tile in range(job.tiles):
            for _ in range(job.planes):
                taken, word = max(taken + 1, arrivals[word], 4 * tile + 5), word + 1
            if (job.tiles - 1 - tile) % 16 == 0:
                taken, word = max(taken + 1, arrivals[word], room), word + 1
                room = taken + design.dot_cycles + design.scaler_turns + 1
    return room + 6


@pytest.mark.parametrize("seed", range(8))
def test_the_closed_form_equals_the_walk(seed):
    random, formats = np.random.default_rng(seed), list_formats()
    for datapath in DATAPATHS * 20:
        native, other = (formats[n] for n in random.integers(len(formats), size=2))
        lanes, scalers = int(2 ** random.uniform(2, 10)), 1 if random.random() < 0.5 else None
        design = design_engine(native, lanes, scalers=scalers, datapath=datapath)
        job = random_job(random, design, native if random.random() < 0.7 else other, 4000)
        period = Fraction(int(2 ** random.uniform(5, 8)), 64)
        beats = random.integers(1, 9, 2)
        supply = WordSupply(period, int(random.integers(100)), Fraction(*map(int, beats)))
        walk = walked_by_rows if design.by_rows else walked_cycles
        assert job_cycles(job, supply) == walk(job, supply), (job, supply)


def test_a_faster_memory_never_costs_cycles_and_never_beats_a_word_a_cycle():
    job = Job(design_engine("piq3", 171), get_format("piq3"), MAX_ROWS, 8192)
    cycles = [job_cycles(job, WordSupply(Fraction(n, 8), 10)) for n in range(1, 30)]
    assert cycles == sorted(cycles)
    assert job.weight_words < cycles[0] == cycles[7] < cycles[8]
