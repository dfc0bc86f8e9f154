"""What the accelerator adds to the engine. Each function follows a file of its RTL."""

import math

from piq_hw.cost.circuits import Circuits
from piq_hw.hardware.accelerator import NORMALIZING_SHIFTS, VECTOR_BURST_BEATS, Accelerator
from piq_hw.hardware.design import SUM_BITS

_FLOAT_BITS, _KEPT_BITS, _EXPONENT_BITS = 32, 25, 8
_DESCRIPTOR_WORDS = 32
_CONTROL_BITS = 430
"""Registers, counters and the address generators."""
_NORMALIZED_BITS = sum(
    min(SUM_BITS, _KEPT_BITS + sum(NORMALIZING_SHIFTS[stage + 1 :]))
    for stage in range(len(NORMALIZING_SHIFTS))
)


def add_buses(tally: Circuits, own: Accelerator) -> None:
    tally.buses += 1
    tally.registers += _CONTROL_BITS + 2 * (own.address_bits - 32)
    tally.lut_ram(32, _DESCRIPTOR_WORDS)
    tally.registers += 8 * own.engine.tables
    _weights(tally, own)
    _sums(tally, own.engine.scalers)


def _fifo(tally: Circuits, bits: int, depth: int, lanes: int = 1) -> None:
    tally.block_ram(bits, depth, lanes)
    tally.state((lanes + 1) * depth.bit_length())


def _weights(tally: Circuits, own: Accelerator) -> None:
    beat, word = 8 * own.beat_bytes, 8 * own.engine.word_bytes
    _fifo(tally, 8 * own.port_bytes, own.beat_queue_depth, own.ports)
    if own.word_queue_depth:
        _fifo(tally, word, own.word_queue_depth)

    granule = math.gcd(beat, word)
    tally.registers += word - granule
    tally.state(3 * (max(beat, word) // granule - 1).bit_length())
    # A shifter: each of its steps is as wide as a word, and what the later steps may bring in.
    for step in range((beat // granule).bit_length() - 1):
        tally.shifters += min(word << step, word + ((1 << step) - 1) * granule)


def _sums(tally: Circuits, scalers: int) -> None:
    exponents = _EXPONENT_BITS * len(NORMALIZING_SHIFTS)
    tally.rounders += scalers
    tally.registers += scalers * (_NORMALIZED_BITS + exponents + _FLOAT_BITS)
    _fifo(tally, _FLOAT_BITS * scalers, 4 * VECTOR_BURST_BEATS)
