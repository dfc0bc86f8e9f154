"""Products of quantized matrices and vectors, a page at a time, and rows of the embedding."""

import math
from array import array

import micropython

from .dots import SUMS_WORDS, arrange, paired_dots, start_sums, stored_values, table_dots
from .float32 import ONE_FACTOR, multiply, multiply_add, zeros
from .functions import Functions
from .generated import BLOCK, CHUNK_COLUMNS, GROUP_ROWS
from .tensors import Tensor, ceil_div

_SIGNED_BYTES = array("i", [(byte ^ 128) - 128 for byte in range(256)])


class _Input:
    def __init__(self, columns: int) -> None:
        self.codes = bytearray(columns)
        self.step = zeros(1)
        self.arranged = zeros(columns + CHUNK_COLUMNS)
        self.block_sums = zeros(ceil_div(columns, BLOCK))


class Products:
    """`take_page(number)` gives bytes that are valid until its next call."""

    def __init__(self, take_page, functions: Functions, batch: int, columns: int) -> None:
        self._take_page, self._functions = take_page, functions
        self._inputs = [_Input(columns) for _ in range(batch)]
        self._sums = zeros(SUMS_WORDS * ceil_div(columns, BLOCK))
        self._power = zeros(1)

    def set_input(self, index: int, x, matrix: Tensor) -> None:
        """It overwrites x."""
        if matrix.gain:
            multiply(x, x, matrix.gain, matrix.columns)
        if matrix.hadamard:
            self._functions.hadamard(x, matrix.columns)
        own = self._inputs[index]
        self._functions.round(own.codes, own.step, x, matrix.columns)

    def multiply(self, matrix: Tensor, outputs: list) -> None:
        """Output i becomes the product with input i. Each page is taken once for all."""
        bits, chunks, sums, levels = matrix.bits, matrix.chunks, self._sums, _levels(matrix)
        jobs = list(zip(self._inputs, outputs))
        for own, _ in jobs:
            arrange(own.codes, own.arranged, matrix.columns, int(not levels), own.block_sums)
        for number, first, count in matrix.pages():
            page, end = self._take_page(number), first + count
            for own, out in jobs:
                offset, arranged, block_sums = 0, own.arranged, own.block_sums
                for row in range(first, end, GROUP_ROWS):
                    start_sums(sums, page, offset, chunks, bits)
                    if levels:
                        table_dots(offset, chunks, levels, bits, page, arranged, sums)
                    else:
                        paired_dots(offset, chunks, bits, page, arranged, sums)
                    rows = min(GROUP_ROWS, end - row)
                    _round_totals(row, rows, matrix.blocks, matrix.offset, out, sums, block_sums)
                    offset += matrix.unit_bytes
        for own, out in jobs:
            factor = own.step
            if matrix.power != 1:
                multiply(out, out, factor, matrix.rows, ONE_FACTOR)
                factor, self._power[0] = self._power, matrix.power
            multiply_add(out, out, factor, matrix.bias, matrix.rows, ONE_FACTOR)

    def look_up(self, x, matrix: Tensor, group: memoryview, row: int) -> None:
        levels = _levels(matrix)
        for column, (stored, scale) in enumerate(stored_values(matrix, group, row % GROUP_ROWS)):
            halves = 2 * (levels[stored] if levels else stored) - matrix.offset
            exponent = scale >> 10 & 31
            exact = halves * (scale & 1023 | (1024 if exponent else 0))
            x[column] = math.ldexp(-exact if scale >> 15 else exact, max(exponent, 1) - 26)
        self._power[0] = matrix.power
        multiply(x, x, self._power, matrix.columns, ONE_FACTOR)
        if matrix.hadamard:
            self._functions.hadamard(x, matrix.columns)
        if matrix.gain:
            multiply(x, x, matrix.gain, matrix.columns)


def _levels(matrix: Tensor):
    if matrix.has_levels:
        return array("i", matrix.levels)
    return _SIGNED_BYTES if matrix.bits == 8 else None


@micropython.viper
def _round_totals(m: int, dot: int, e: int, offset: int, out: ptr32, sums: ptr32, inputs: ptr32):
    """_round_totals(first row, rows, blocks, ...): each row's exact total, rounded once.

    A total counts halves of the row's least scale's unit, as high x 2^24 + low.
    """
    out = ptr32(m * 4 + int(out))
    rows = dot
    blocks = e
    for row in range(rows):
        scales = ptr16(row * 2 + 64 + int(sums))
        least = 31
        block = blocks
        while block:
            block -= 1
            m = scales[block * 48] & 0x7FFF
            if m and m >> 10 < least:
                least = m >> 10 if m >> 10 else 1
        high = 0
        low = 0
        while block < blocks:
            dot = sums[block * 24 + row] * 2 - inputs[block] * offset
            dot = (dot + 0x1000000 & 0x1FFFFFF) - 0x1000000
            m = scales[block * 48]
            if m >> 15:
                dot = -dot
            e = m >> 10 & 31
            m &= 1023
            if e:
                m = (m | 1024) << e - least
            e = (dot >> 12) * (m & 4095) + (dot & 4095) * (m >> 12)
            low = ((e & 4095) << 12) + (dot & 4095) * (m & 4095) + low
            high = (dot >> 12) * (m >> 12) + (e >> 12) + (low >> 24) + high
            low &= 0xFFFFFF
            block += 1

        sign = high >> 31 << 31
        m = low
        if sign:
            m = -m
            high = (m >> 24) - high
            m &= 0xFFFFFF
        e = least + 130  # One less than the exponent field, once `m` has 31 bits.
        while high > 127:
            m = (high & 1) << 23 | m >> 1 | m & 1
            high >>= 1
            e += 1
        m |= high << 24
        if m:
            while m < 1 << 27:
                m <<= 4
                e -= 4
            while m >> 30 == 0:
                m <<= 1
                e -= 1
            m = (e << 23) + int(uint(m >> 7 & 1) + m + 63 >> 7) | sign
        out[row] = m
