"""Codes to bytes and back. Each row starts on a byte, and its unused last bits are zero."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from piq_hw.errors import InputError
from piq_hw.formats.catalogue import Format
from piq_hw.formats.chunks import row_chunks

_WORD = np.dtype("<u8")
_WORD_CODES = 8  # Eight codes of n bits fill n bytes.


def pack(format: Format, codes: NDArray[np.int8]) -> NDArray[np.uint8]:
    """int8 [rows, columns] to uint8 [rows, format.row_bytes(columns)]."""
    rows, columns = codes.shape
    packed = np.empty((rows, format.row_bytes(columns)), np.uint8)
    join = _join_bits if format.pack_codes == 1 else _join_digits
    for chunk in row_chunks(rows, columns):
        unsigned = codes[chunk].view(np.uint8) + np.uint8(-format.code_min)
        packed[chunk] = join(format, unsigned)[:, : packed.shape[1]]
    return packed


def unpack(format: Format, packed: NDArray[np.uint8], columns: int) -> NDArray[np.int8]:
    codes = np.empty((len(packed), columns), np.int8)
    split = _split_bits if format.pack_codes == 1 else _split_digits
    for chunk in row_chunks(len(packed), columns):
        unsigned = split(format, packed[chunk])[:, :columns]
        codes[chunk] = (unsigned - np.uint8(-format.code_min)).view(np.int8)
    return codes


def check_packed(name: str, format: Format, packed: NDArray[np.uint8]) -> None:
    """Refuse bytes that no codes pack to. Only the ternary formats have such."""
    if not format.is_ternary:
        return
    every_byte = np.arange(256, dtype=np.uint8)[:, None]
    codes = unpack(format, every_byte, 8 // format.pack_bits * format.pack_codes)
    valid = pack(format, codes.clip(format.code_min, format.code_max)) == every_byte
    if not all(valid[packed[chunk]].all() for chunk in row_chunks(*packed.shape)):
        raise InputError(f"{name} holds bytes that are no {format.name} codes. Quantize it again.")


def _groups(values: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    """[rows, n] to [rows, groups, size], filled up with zeros."""
    rows, count = values.shape
    filled = np.zeros((rows, count + -count % size), np.uint8)
    filled[:, :count] = values
    return filled.reshape(rows, -1, size)


def _join_bits(format: Format, unsigned: NDArray[np.uint8]) -> NDArray[np.uint8]:
    groups = _groups(unsigned, _WORD_CODES)
    words = np.zeros(groups.shape[:2], _WORD)
    for place in range(_WORD_CODES):
        words |= groups[..., place].astype(_WORD) << place * format.pack_bits
    return words[..., None].view(np.uint8)[..., : format.pack_bits].reshape(len(unsigned), -1)


def _split_bits(format: Format, packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
    groups = _groups(packed, format.pack_bits)
    words = np.zeros(groups.shape[:2], _WORD)
    words[..., None].view(np.uint8)[..., : format.pack_bits] = groups
    unsigned = np.empty((*words.shape, _WORD_CODES), np.uint8)
    for place in range(_WORD_CODES):
        unsigned[..., place] = words >> place * format.pack_bits
    return unsigned.reshape(len(packed), -1) & np.uint8((1 << format.pack_bits) - 1)


def _place_values(format: Format) -> NDArray[Any]:
    return (3 ** np.arange(format.pack_codes)).astype(np.uint8)


def _join_digits(format: Format, unsigned: NDArray[np.uint8]) -> NDArray[np.uint8]:
    joined: NDArray[np.uint8] = _groups(unsigned, format.pack_codes) @ _place_values(format)
    return joined


def _split_digits(format: Format, packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
    digits: NDArray[np.uint8] = np.arange(256, dtype=np.uint8)[:, None] // _place_values(format) % 3
    return digits.take(packed, axis=0).reshape(len(packed), -1)
