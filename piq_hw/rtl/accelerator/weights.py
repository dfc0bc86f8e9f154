"""From the weight ports' beats to the engine's words."""

import math
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.hardware.accelerator import Accelerator
from piq_hw.rtl.accelerator.fifo import Fifo
from piq_hw.rtl.parts import axi_stream, counting, pick, tabulated


class Gearbox(wiring.Component):
    """Cuts beats into words of another width. A word leaves in the cycle of its last beat."""

    def __init__(self, beat_bytes: int, word_bytes: int) -> None:
        super().__init__(
            {"beats": In(axi_stream(8 * beat_bytes)), "words": Out(axi_stream(8 * word_bytes))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        beats, words = self.beats, self.words
        granule = math.gcd(len(beats.tdata), len(words.tdata))
        per_beat, per_word = len(beats.tdata) // granule, len(words.tdata) // granule
        # The granule in which the next word ends, counted from the start of this beat.
        end = Signal(counting(max(per_beat, per_word)), init=per_word - 1)
        ends = range(max(per_beat, per_word))
        ends_here = tabulated(end, [n < per_beat for n in ends])
        uses_up = tabulated(end, [n + per_word >= per_beat for n in ends])
        following = [(n + per_word if n < per_beat else n) for n in ends]
        following = [n - per_beat if n >= per_beat else n for n in following]

        window = beats.tdata
        if per_word > 1:
            earlier = Signal((per_word - 1) * granule, reset_less=True)
            window = Cat(earlier, beats.tdata)
            with m.If(beats.tvalid & beats.tready):
                m.d.sync += earlier.eq(window[len(beats.tdata) :])
        choices = [window[n * granule :][: len(words.tdata)] for n in range(per_beat)]
        m.d.comb += [
            words.tdata.eq(pick(choices, end[: (per_beat - 1).bit_length()])),
            words.tvalid.eq(beats.tvalid & ends_here),
            beats.tready.eq(Mux(ends_here, words.tready & uses_up, 1)),
        ]
        with m.If(beats.tvalid & (words.tready | ~ends_here)):
            m.d.sync += end.eq(tabulated(end, following))
        return m


class WeightQueue(wiring.Component):
    """Holds what the ports have read. `discard` drops it instead of passing it on."""

    def __init__(self, accelerator: Accelerator) -> None:
        self._accelerator = accelerator
        super().__init__(
            {
                "valid": In(accelerator.ports),
                "data": In(8 * accelerator.port_bytes).array(accelerator.ports),
                "discard": In(1),
                "freed": Out(1),
                "empty": Out(1),
                "words": Out(axi_stream(8 * accelerator.engine.word_bytes)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        own = self._accelerator
        m.submodules.beats = beats = Fifo(8 * own.port_bytes, own.beat_queue_depth, lanes=own.ports)
        m.submodules.gearbox = gearbox = Gearbox(own.beat_bytes, own.engine.word_bytes)
        m.d.comb += [
            beats.put.eq(self.valid),
            [lane.eq(data) for lane, data in zip(beats.data, self.data, strict=True)],
            gearbox.beats.tdata.eq(beats.out.tdata),
            gearbox.beats.tvalid.eq(beats.out.tvalid),
            beats.out.tready.eq(gearbox.beats.tready | self.discard),
        ]
        m.d.sync += self.freed.eq(beats.fetched)
        if not own.word_queue_depth:
            wiring.connect(m, gearbox.words, wiring.flipped(self.words))
            m.d.comb += self.empty.eq(beats.empty)
            return m

        m.submodules.queue = queue = Fifo(len(self.words.tdata), own.word_queue_depth)
        wiring.connect(m, queue.out, wiring.flipped(self.words))
        m.d.comb += [
            queue.put.eq(gearbox.words.tvalid & queue.under_half),
            queue.data[0].eq(gearbox.words.tdata),
            gearbox.words.tready.eq(queue.under_half),
            self.empty.eq(beats.empty & queue.empty),
        ]
        return m
