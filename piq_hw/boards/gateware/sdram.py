"""An SDR SDRAM controller for long sequential reads."""

import math
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from piq_hw.boards.catalogue import Sdram
from piq_hw.boards.gateware.buses import words
from piq_hw.rtl.parts import delayed, register

# RAS, CAS and WE, which are active low.
_NOP, _ACTIVATE, _READ, _WRITE = 0b111, 0b011, 0b101, 0b100
_PRECHARGE, _REFRESH, _SET_MODE = 0b010, 0b001, 0b000
_ALL_BANKS = 1 << 10
_CAS_LATENCY = 2
_FIRST_REFRESHES = 8

# The slowest of the parts that the boards carry, in nanoseconds.
_POWER_UP, _T_RP, _T_RCD, _T_RAS, _T_RFC = 200_000, 20, 20, 45, 70


class SdramController(wiring.Component):
    """Keeps one row open and reads a word at each of the SDRAM's clocks.

    The pins change as that clock falls, and data is sampled a whole period after the edge that
    sent it. So every setup and hold has half a period to spare, and no phase needs tuning.
    """

    def __init__(self, chip: Sdram, clock_mhz: float) -> None:
        self._chip, self._period = chip, 1000 * chip.divider / clock_mhz
        bits = 8 * chip.word_bytes
        pins = {
            "clock": Out(1),
            "command": Out(3, init=_NOP),
            "bank": Out(chip.bank_bits),
            "address": Out(chip.row_bits),
            "mask": Out(chip.word_bytes, init=(1 << chip.word_bytes) - 1),
            "drive": Out(1),
            "data_out": Out(bits),
            "data_in": In(bits),
        }
        bus = In(words(chip.word_bytes, chip.address_bits))
        super().__init__({"bus": bus, "pins": Out(wiring.Signature(pins))})

    def _clocks(self, nanoseconds: float) -> int:
        return math.ceil(nanoseconds / self._period)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        chip, bus, pins = self._chip, self.bus, self.pins
        column, page = bus.address[: chip.column_bits], bus.address[chip.column_bits :]
        open_page, is_open, due = Signal(len(page), reset_less=True), Signal(), Signal()

        tick, hit = Signal(init=1), bus.valid & (page == open_page)
        if chip.divider == 2:
            m.d.sync += pins.clock.eq(~pins.clock)
            m.d.comb += tick.eq(pins.clock)
            hit, waiting = register(m, "hit", hit), register(m, "waiting", bus.valid)
        else:
            waiting = bus.valid

        tag = Signal.like(bus.tag)
        with m.If(bus.ready):
            m.d.comb += tag.eq(bus.tag)
        read_cycles = 1 + math.ceil(chip.divider * (_CAS_LATENCY + 0.5)) + chip.pad_cycles
        m.d.comb += [
            bus.word_tag.eq(delayed(m, "tag", tag, read_cycles)),
            bus.word.eq(pins.data_in),
        ]
        m.d.comb += pins.data_out.eq(bus.write_byte.replicate(chip.word_bytes))

        # Each of these is a row of ones that drains, and forbids something until it is empty.
        pause, keep_open = Signal(self._clocks(_T_RFC)), Signal(self._clocks(_T_RAS))
        turnaround = Signal(_CAS_LATENCY + 1)

        def issue(command: int, nanoseconds: float = 0) -> None:
            clocks = max(1, self._clocks(nanoseconds))
            m.d.sync += [pins.command.eq(command), pause.eq((1 << clocks - 1) - 1)]

        interval = math.floor(64e6 / chip.refreshes / self._period) - 1
        power_up = math.ceil(self._clocks(_POWER_UP) / interval)
        timer, intervals = Signal(range(-1, interval)), Signal(range(power_up + 2))
        refreshes = Signal(range(_FIRST_REFRESHES + 1))
        writing = bus.write_lanes.any()
        m.d.comb += bus.ready.eq(
            tick & is_open & hit & ~due & ~pause[0] & ~(writing & turnaround[0])
        )

        with m.If(tick):
            m.d.sync += [row.eq(row >> 1) for row in (pause, keep_open, turnaround)]
            m.d.sync += [pins.command.eq(_NOP), pins.drive.eq(0), timer.eq(timer - 1)]
            with m.If(~pause[0]), m.FSM():
                with m.State("power up"):
                    m.d.sync += [intervals.eq(intervals + due), due.eq(0)]
                    with m.If(intervals > power_up):
                        issue(_PRECHARGE, _T_RP)
                        m.d.sync += pins.address.eq(_ALL_BANKS)
                        m.next = "first refreshes"
                with m.State("first refreshes"):
                    issue(_REFRESH, _T_RFC)
                    m.d.sync += refreshes.eq(refreshes + 1)
                    with m.If(refreshes == _FIRST_REFRESHES):
                        issue(_SET_MODE, _T_RFC)
                        m.d.sync += pins.address.eq(_CAS_LATENCY << 4)  # bursts of one
                        m.next = "closed"
                with m.State("closed"):
                    m.d.sync += [open_page.eq(page), Cat(pins.bank, pins.address).eq(page)]
                    with m.If(due):
                        issue(_REFRESH, _T_RFC)
                        m.d.sync += due.eq(0)
                    with m.Elif(waiting):
                        issue(_ACTIVATE, _T_RCD)
                        m.d.sync += [is_open.eq(1), keep_open.eq(-1)]
                        m.next = "open"
                with m.State("open"):
                    m.d.sync += [pins.address.eq(column), pins.mask.eq(0)]
                    with m.If(due | waiting & ~hit):
                        m.d.sync += pins.address[10].eq(1)
                        with m.If(~keep_open[1]):
                            issue(_PRECHARGE, _T_RP)
                            m.d.sync += is_open.eq(0)
                            m.next = "closed"
                    with m.Elif(hit & ~writing):
                        issue(_READ)
                        m.d.sync += turnaround.eq(-1)
                    with m.Elif(hit & ~turnaround[0]):
                        issue(_WRITE)
                        m.d.sync += [pins.drive.eq(1), pins.mask.eq(~bus.write_lanes)]
                        m.d.sync += keep_open.eq(-1)
            with m.If(timer < 0):
                m.d.sync += [timer.eq(interval - 2), due.eq(1)]
        return m
