"""The rotary embedding, the key-value cache and attention, for one token at a time."""

import micropython

from .float32 import (
    ADD,
    ALONG,
    FIXED,
    MULTIPLY,
    ONE_FACTOR,
    ONE_TERM,
    SUBTRACT,
    compute,
    divide,
    largest,
    multiply,
    subtract,
    walk,
    zeros,
)
from .functions import Functions, invert_root


class Attention:
    def __init__(self, header, functions: Functions, context: int, int8: bool) -> None:
        self._header, self._functions, self._int8 = header, functions, int8
        width = header.head_width
        self._scores = zeros(header.heads * context)
        self._turned = zeros((header.heads + header.kv_heads) * width)
        self._factor = zeros(1)
        self._factor[0] = width
        invert_root(self._factor)
        by_rows, by_position = (1, width), (0, 1)
        self._rows = walk(by_rows, by_rows, ALONG, by_rows)
        self._scoring = walk(by_position, by_rows, ALONG, by_position)
        self._mixing = walk(ALONG, by_rows, by_position, ALONG)
        self._stepping = walk(by_rows, by_rows, by_position, FIXED)

        # A block for each head's keys and one for its values, so that a fragmented heap will do.
        blocks = range(2 * header.layers * header.kv_heads)
        if int8:
            self._cache = [(memoryview(bytearray(context * width)), zeros(context)) for _ in blocks]
            self._widened = zeros(context * width)
            self._byte_values = zeros(256)
            for code in range(-128, 128):
                self._byte_values[code & 255] = code
        else:
            self._cache = [zeros(context * width) for _ in blocks]

    def rotate(self, heads, cosines, sines) -> None:
        """The queries and the keys that follow them."""
        count, half = self._header.heads + self._header.kv_heads, self._header.head_width // 2
        low, high, rows = heads, heads[half:], self._rows
        low_sines, high_sines = self._turned, self._turned[half:]
        compute(MULTIPLY, count, half, low_sines, low, sines, sines, rows)
        compute(MULTIPLY, count, half, high_sines, high, sines, sines, rows)
        compute(MULTIPLY | SUBTRACT, count, half, low, low, cosines, high_sines, rows)
        compute(MULTIPLY | ADD, count, half, high, high, cosines, low_sines, rows)

    def attend(self, layer: int, position: int, projected) -> None:
        """`projected` holds queries, keys and values. Each query becomes its head's output."""
        header, count, scores = self._header, position + 1, self._scores
        width, heads, kv_heads = header.head_width, header.heads, header.kv_heads
        group, first_block = heads // kv_heads, 2 * layer * kv_heads
        multiply(projected, projected, self._factor, heads * width, ONE_FACTOR)
        _clear(scores, heads * count)
        for head in range(heads):
            if head % group == 0:
                keys = self._remember(first_block, head // group, position, projected)
            query, own = projected[head * width :], scores[head * count :]
            compute(MULTIPLY | ADD, count, width, own, keys, query, own, self._scoring)
            query[0] = own[largest(own, count, 1)]
            subtract(own, own, query, count, ONE_TERM)
        self._functions.exp(scores, scores, heads * count)
        _clear(projected, heads * width)
        for head in range(heads):
            if head % group == 0:
                values = self._remember(first_block, kv_heads + head // group, position, projected)
            out, shares = projected[head * width :], scores[head * count :]
            compute(MULTIPLY | ADD, count, width, out, values, shares, out, self._mixing)
            divide(out, out, self._functions.sum(shares, count), width, ONE_FACTOR)

    def _remember(self, first_block: int, index: int, position: int, projected):
        """Stores the key or value `index` after the queries. Gives the floats of all positions."""
        width, block = self._header.head_width, self._cache[first_block + index]
        vector = projected[(self._header.heads + index) * width :]
        if not self._int8:
            block[position * width : (position + 1) * width] = vector[:width]
            return block
        (codes, steps), floats = block, self._widened
        self._functions.round(codes[position * width :], steps[position:], vector, width)
        _look_up((position + 1) * width, floats, self._byte_values, codes)
        compute(MULTIPLY, position + 1, width, floats, floats, steps, steps, self._stepping)
        return floats


@micropython.viper
def _clear(x: ptr32, i: int):
    while i:
        i -= 1
        x[i] = 0


@micropython.viper
def _look_up(i: int, out: ptr32, table: ptr32, codes: ptr8):
    while i:
        i -= 1
        out[i] = table[codes[i]]
