"""The dequant-MAC engine: exact row sums of a quantized matrix times int8 activations."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware.design import Design
from piq_hw.hardware.ports import stream_bits
from piq_hw.rtl.activations import ActivationBuffer
from piq_hw.rtl.dots import BlockDots
from piq_hw.rtl.parts import axi_stream, delayed, drive, equals, tabulated
from piq_hw.rtl.queue import ScaleQueue
from piq_hw.rtl.rows.datapath import add_row_datapath
from piq_hw.rtl.scaler import Scalers
from piq_hw.rtl.sequencer import Sequencer
from piq_hw.rtl.shapes import JOB
from piq_hw.rtl.tables import Tables


class Engine(wiring.Component):
    """Four AXI4-Streams, whose layouts `piq_hw.hardware` defines.

    A job is taken when the last sum of the one before has left. One that this design cannot run
    is dropped, and `refused` is set until the next job. Any stream may pause at any time.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        streams = {
            name: In(axi_stream(bits))
            if name.startswith("s_")
            else Out(axi_stream(bits, last=True))
            for name, bits in stream_bits(design).items()
        }
        super().__init__(streams | {"refused": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design, sums = self._design, self.m_axis_sums
        job = JOB(self.s_axis_job.tdata)
        busy, start = Signal(), Signal()
        known_planes = [n in design.plane_range for n in range(design.plane_range.stop)]
        runnable = (
            tabulated(job.planes, known_planes)
            & equals(job.last_tile[(design.max_tiles - 1).bit_length() :], 0)
            & (design.digits.only_odd | ~job.offset)
            & (design.has_codebook | ~job.codebook)
            & equals(job.reserved, 0)
        )
        offered = self.s_axis_job.tvalid & ~busy
        m.d.comb += [self.s_axis_job.tready.eq(~busy), start.eq(offered & runnable)]
        with m.If(offered):
            m.d.sync += [busy.eq(runnable), self.refused.eq(~runnable)]
        with m.If(sums.tvalid & sums.tready & sums.tlast):
            m.d.sync += busy.eq(0)

        if design.by_rows:
            add_row_datapath(m, design, self, start, busy)
        else:
            self._add_table_datapath(m, start, busy)
        return m

    def _add_table_datapath(self, m: Module, start: Signal, busy: Signal) -> None:
        design = self._design
        weights, sums = self.s_axis_weights, self.m_axis_sums
        advance = sums.tready | ~sums.tvalid

        m.submodules.sequencer = sequencer = Sequencer(design)
        m.submodules.buffer = buffer = ActivationBuffer(design)
        m.submodules.tables = tables = Tables(design)
        m.submodules.block_dots = dots = BlockDots(design)
        m.submodules.queue = queue = ScaleQueue(design)
        m.submodules.scalers = scalers = Scalers(design)

        job = JOB(self.s_axis_job.tdata)
        use_offset = Signal()
        with m.If(start):
            m.d.sync += use_offset.eq(job.offset)

        wiring.connect(m, wiring.flipped(self.s_axis_activations), buffer.stream)
        m.d.comb += [
            sequencer.start.eq(start),
            sequencer.job.eq(job),
            sequencer.busy.eq(busy),
            sequencer.tile_loaded.eq(buffer.loaded),
            sequencer.filled.eq(tables.filled),
            sequencer.room.eq(queue.room),
            sequencer.word_valid.eq(weights.tvalid),
            weights.tready.eq(sequencer.word_ready),
            buffer.start.eq(start),
            buffer.last_tile.eq(job.last_tile),
            buffer.tile.eq(sequencer.build_tile),
            buffer.column.eq(tables.column),
            buffer.block.eq(queue.place.block),
            tables.build.eq(sequencer.build),
            tables.beat.eq(buffer.beat),
            tables.swap.eq(sequencer.swap),
            tables.word.eq(weights.tdata),
            dots.slot.eq(delayed(m, "slot", sequencer.slot, 2)),
            drive(dots.entries, tables.entries),
            drive(dots.signs, tables.signs),
            queue.scales_valid.eq(sequencer.scales),
            queue.scale_word.eq(weights.tdata),
            queue.dots_valid.eq(dots.valid),
            queue.dots.eq(dots.dots),
            queue.dots_place.eq(dots.place),
            queue.advance.eq(advance),
            scalers.advance.eq(advance),
            scalers.valid.eq(queue.valid),
            drive(scalers.dot, queue.dot),
            drive(scalers.scale, queue.scale),
            scalers.place.eq(queue.place),
            scalers.use_offset.eq(use_offset),
            scalers.offset.eq(buffer.block_sum),
            sums.tvalid.eq(scalers.sums_valid),
            sums.tdata.eq(scalers.sums),
            sums.tlast.eq(scalers.last),
        ]
