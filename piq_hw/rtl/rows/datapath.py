"""The stages of a datapath that goes row by row, joined."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring

from piq_hw.hardware.design import Design
from piq_hw.rtl.parts import delayed, drive, equals
from piq_hw.rtl.rows.activations import TileBuffer
from piq_hw.rtl.rows.adders import Adders
from piq_hw.rtl.rows.multipliers import Multipliers
from piq_hw.rtl.rows.scaler import RowScalers
from piq_hw.rtl.rows.sequencer import RowSequencer
from piq_hw.rtl.shapes import JOB


def add_row_datapath(m: Module, design: Design, engine: Any, start: Signal, busy: Signal) -> None:
    """Between the streams of `engine`, for the job that is on its port at `start`."""
    weights, job = engine.s_axis_weights, JOB(engine.s_axis_job.tdata)
    m.submodules.sequencer = sequencer = RowSequencer(design)
    m.submodules.buffer = buffer = TileBuffer(design)
    m.submodules.block_dots = dots = Multipliers(design) if design.has_codebook else Adders(design)
    m.submodules.scalers = scalers = RowScalers(design)

    with m.If(start):
        m.d.sync += scalers.odd.eq(~job.offset)
    if design.has_codebook:
        with m.If(start):
            m.d.sync += dots.use_codebook.eq(job.codebook)
        m.d.comb += [dots.level.eq(sequencer.level), dots.level_code.eq(sequencer.level_code)]

    dots_whole = delayed(m, "dots_whole", sequencer.scales, design.dot_cycles)
    wiring.connect(m, wiring.flipped(engine.s_axis_activations), buffer.stream)
    wiring.connect(m, scalers.sums, wiring.flipped(engine.m_axis_sums))
    m.d.comb += [
        sequencer.start.eq(start),
        sequencer.job.eq(job),
        sequencer.busy.eq(busy),
        sequencer.loaded.eq(buffer.loaded),
        sequencer.room.eq(scalers.room),
        sequencer.word_valid.eq(weights.tvalid),
        weights.tready.eq(sequencer.word_ready),
        buffer.start.eq(start),
        buffer.last_tile.eq(job.last_tile),
        buffer.next_tile.eq(sequencer.tile),
        buffer.tile.eq(dots.read_tile),
        buffer.block.eq(sequencer.block),
        dots.word.eq(weights.tdata),
        dots.slot.eq(sequencer.slot),
        dots.tile.eq(sequencer.tile),
        dots.activations.eq(buffer.activations),
        dots.clear.eq(dots_whole),
        scalers.scales_valid.eq(sequencer.scales),
        scalers.scales.eq(weights.tdata),
        scalers.dots_valid.eq(dots_whole),
        drive(scalers.dots, dots.dots),
        scalers.first_block.eq(sequencer.first_block),
        scalers.last_block.eq(equals(sequencer.block, 0)),
        scalers.ends_job.eq(sequencer.ends_job),
        scalers.block_sum.eq(buffer.block_sum),
    ]
