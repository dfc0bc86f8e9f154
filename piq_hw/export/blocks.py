"""GGUF's block types, as containers of integers that share one float16 scale.

The `gguf` package packs only from floats, and chooses its own scales, so we lay out the bytes.
A K type has further scales for parts of a block, which we set to constants.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import gguf
import numpy as np
from gguf import GGML_QUANT_SIZES
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class BlockType:
    type: Type
    integers: range
    """What it can multiply by the scale."""
    lay_out: Callable[[Bytes, Bytes], list[Bytes]]
    """A block's fields, from each integer's place in `integers` and the scale's two bytes."""

    @property
    def width(self) -> int:
        return GGML_QUANT_SIZES[self.type][0]

    def pack(self, integers: NDArray[np.int16], scales: NDArray[np.float16]) -> Bytes:
        """Rows of bytes, from integers [rows, columns] and scales [rows, columns / width]."""
        places = ((integers - self.integers.start) // self.integers.step).astype(np.uint8)
        scale_bytes = scales.astype("<f2").reshape(-1, 1).view(np.uint8)
        fields = self.lay_out(places.reshape(-1, self.width), scale_bytes)
        return np.concatenate(fields, axis=1).reshape(len(integers), -1)


def smallest_block_type(integers: Collection[int], columns: int) -> tuple[BlockType, int] | None:
    """The smallest type that holds rows of these integers, and the sign that they need for it."""
    fitting = (
        (block, sign)
        for block in _SMALLEST_FIRST
        for sign in (1, -1)
        if columns % block.width == 0 and all(sign * value in block.integers for value in integers)
    )
    return next(fitting, None)


def _striped(values: Bytes, bits: int, stride: int, lowest: int = 0) -> Bytes:
    """Fill each byte, low bits first, with `bits` bits of values that lie `stride` apart."""
    groups = (values >> lowest & (1 << bits) - 1).reshape(len(values), -1, 8 // bits, stride)
    shifts = np.arange(0, 8, bits, dtype=np.uint8)[:, None]
    packed: Bytes = np.bitwise_or.reduce(groups << shifts, axis=2)
    return packed.reshape(len(values), -1)


def _constant(hexadecimal: str, like: Bytes) -> Bytes:
    return np.tile(np.frombuffer(bytes.fromhex(hexadecimal), np.uint8), (len(like), 1))


def _tq1_0(places: Bytes, scale: Bytes) -> list[Bytes]:
    return [gguf.quantize(places - np.float32(1), Type.TQ1_0)[:, :-2], scale]


def _tq2_0(places: Bytes, scale: Bytes) -> list[Bytes]:
    return [_striped(places, 2, 32), scale]


def _q2_k_odd(places: Bytes, scale: Bytes) -> list[Bytes]:
    # scale x (2 x place - 3)
    return [_constant("32" * 16, scale), _striped(places, 2, 32), scale, scale]


def _q3_k(places: Bytes, scale: Bytes) -> list[Bytes]:
    ones = _constant("11" * 8 + "AA" * 4, scale)
    return [_striped(places, 1, 32, lowest=2), _striped(places, 2, 32), ones, scale]


def _q4_0(places: Bytes, scale: Bytes) -> list[Bytes]:
    return [scale, _striped(places, 4, 16)]


def _q4_k_odd(places: Bytes, scale: Bytes) -> list[Bytes]:
    # scale x (2 x place - 15)
    twos_and_fifteens = _constant("02" * 4 + "0F" * 4 + "F2" * 4, scale)
    return [scale, scale, twos_and_fifteens, _striped(places, 4, 32)]


def _q5_0(places: Bytes, scale: Bytes) -> list[Bytes]:
    return [scale, _striped(places, 1, 1, lowest=4), _striped(places, 4, 16)]


def _q6_k(places: Bytes, scale: Bytes) -> list[Bytes]:
    ones = _constant("01" * 16, scale)
    return [_striped(places, 4, 64), _striped(places, 2, 32, lowest=4), ones, scale]


def _q8_0(places: Bytes, scale: Bytes) -> list[Bytes]:
    return [scale, places ^ np.uint8(0x80)]


_SMALLEST_FIRST = (
    BlockType(Type.TQ1_0, range(-1, 2), _tq1_0),
    BlockType(Type.TQ2_0, range(-1, 3), _tq2_0),
    BlockType(Type.Q2_K, range(-3, 4, 2), _q2_k_odd),
    BlockType(Type.Q3_K, range(-4, 4), _q3_k),
    BlockType(Type.Q4_0, range(-8, 8), _q4_0),
    BlockType(Type.Q4_K, range(-15, 16, 2), _q4_k_odd),
    BlockType(Type.Q5_0, range(-16, 16), _q5_0),
    BlockType(Type.Q6_K, range(-32, 32), _q6_k),
    BlockType(Type.Q8_0, range(-128, 128), _q8_0),
)
