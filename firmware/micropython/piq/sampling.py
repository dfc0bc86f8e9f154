"""Choosing a token, as docs/arithmetic.md specifies. Bisection stands in for sorting."""

from array import array

import micropython

from .float32 import ONE_FACTOR, ONE_TERM, divide, largest, subtract, zeros
from .functions import Functions
from .generated import (
    RANDOM_BITS,
    RANDOM_INCREMENT,
    RANDOM_MULTIPLIERS,
    RANDOM_SHIFTS,
    SAMPLING_BITS,
)


def random_word(seed: int, index: int) -> int:
    word = seed + (index + 1) * RANDOM_INCREMENT & 0xFFFFFFFF
    for shift, multiplier in zip(RANDOM_SHIFTS, RANDOM_MULTIPLIERS):
        word = (word ^ word >> shift) * multiplier & 0xFFFFFFFF
    return word ^ word >> RANDOM_SHIFTS[-1]


def sample(
    functions: Functions, logits, index: int, temperature, top_k: int, top_p, seed: int
) -> int:
    """Overwrites the logits with their weights."""
    count, settings = len(logits), zeros(3)
    best = largest(logits, count, 1)
    settings[0], settings[1], settings[2] = logits[best], temperature, top_p
    if settings[1] == 0:
        return best
    if 0 < top_k < count:
        _keep_largest(logits, count, top_k)
    subtract(logits, logits, settings, count, ONE_TERM)
    divide(logits, logits, settings[1:], count, ONE_FACTOR)
    functions.exp(logits, logits, count)
    _to_weights(logits, count, SAMPLING_BITS)

    least, total = 0, _total(logits, 0, count, 0)
    if settings[2] < 1:
        needed = max(1, total * int(settings[2] * (1 << RANDOM_BITS)) >> RANDOM_BITS)
        for bit in range(SAMPLING_BITS, -1, -1):
            kept = _total(logits, 0, count, least | 1 << bit)
            if kept >= needed:
                least, total = least | 1 << bit, kept

    target = total * (random_word(seed, index) >> 32 - RANDOM_BITS) >> RANDOM_BITS
    low, high = 0, count
    while high - low > 1:
        middle = (low + high) // 2
        below = _total(logits, low, middle, least)
        if below > target:
            high = middle
        else:
            low, target = middle, target - below
    return low


def _total(weights, start: int, stop: int, least: int) -> int:
    parts = array("I", (0, 0))
    _sum_weights(weights[start:], stop - start, least, parts)
    return (parts[1] << 24) + parts[0]


@micropython.viper
def _sum_weights(weights: ptr32, i: int, least: int, parts: ptr32):
    """The total of those from `least` up: its low 24 bits, and the rest."""
    low = 0
    high = 0
    while i:
        i -= 1
        if weights[i] >= least:
            low += weights[i]
            high += low >> 24
            low &= 0xFFFFFF
    parts[0] = low
    parts[1] = high


@micropython.viper
def _to_weights(shares: ptr32, i: int, bits: int):
    """floor(share x 2^bits), of shares from 0 to 1."""
    while i:
        i -= 1
        shift = 127 - (shares[i] >> 23)
        shares[i] = (shares[i] & 0x7FFFFF | 0x800000) << bits - 23 >> shift if shift < 31 else 0


@micropython.viper
def _keep_largest(logits: ptr32, i: int, k: int):
    """_keep_largest(logits, count, k) makes those below the k-th largest minus infinity."""
    count = i
    top = uint(1) << 31
    while i:  # From floats to their ranks, in which both zeros are `top`.
        i -= 1
        if logits[i] >> 31:
            logits[i] = -logits[i]
        else:
            logits[i] |= top
    least = uint(0)
    bit = top
    while bit:
        trial = least | bit
        found = 0
        i = count
        while i:
            i -= 1
            if uint(logits[i]) >= trial:
                found += 1
        if found >= k:
            least = trial
        bit >>= 1
    i = count
    while i:
        i -= 1
        if uint(logits[i]) < least:
            logits[i] = uint(511) << 23
        elif logits[i] >> 31:
            logits[i] ^= top
        else:
            logits[i] = -logits[i]
