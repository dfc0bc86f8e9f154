"""The host's side of the engine's streams: ordering its inputs and reading its sums."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from piq_hw.formats.catalogue import BLOCK
from piq_hw.hardware.design import BUNDLE_SETS, SUM_BITS, Design
from piq_hw.hardware.job import Job

Bytes = NDArray[np.uint8]
Codes = NDArray[np.int8]
Scales = NDArray[np.float16]

_CHUNK_DIGITS = 1 << 20


def activation_beats(job: Job, activations: Codes) -> Bytes:
    """[beats, tables]: the activations in the engine's order."""
    design = job.design
    return _by_table(design, _tiled(job, activations)).reshape(-1, design.tables).view(np.uint8)


def row_ranges(job: Job, weights: int) -> Iterator[tuple[int, int]]:
    """Cut the rows between panels, into ranges of about `weights` weights."""
    panel_rows = job.panel_bundles * job.design.bundle_rows
    step = max(1, weights // (panel_rows * job.columns)) * panel_rows
    start, stop = 0, job.first_panel_bundles * job.design.bundle_rows + step - panel_rows
    while start < job.rows:
        yield start, min(stop, job.rows)
        start, stop = stop, stop + step


def weight_words(job: Job, codes: Codes, scales: Scales, first_row: int = 0) -> Bytes:
    """[words, word bytes]: the stream of a whole matrix, or of one of its `row_ranges`."""
    if job.format.codebook and not job.codebook_words:
        codes = np.array(job.format.codebook, np.int8)[codes - job.format.code_min]
    if job.design.by_rows:
        head = [_codebook(job)] if job.codebook_words and not first_row else []
        return np.concatenate([*head, _sets(job, codes, scales)])
    part = Job(job.design, job.format, *codes.shape)
    first = part.first_panel_bundles * job.design.bundle_rows
    pieces = []
    for start, stop in row_ranges(part, _CHUNK_DIGITS // job.planes):
        if start == 0:
            pieces.append(_panels(job, codes[:first], scales[:first], part.first_panel_bundles))
            start = first
        if start < stop:
            pieces.append(_panels(job, codes[start:stop], scales[start:stop], job.panel_bundles))
    return np.concatenate(pieces)


def sum_bytes(job: Job, sums: NDArray[np.float64]) -> Bytes:
    """[beats, beat bytes]: what a right engine sends for these exact sums."""
    whole = np.zeros(job.bundles * job.design.bundle_rows)
    whole[: job.rows] = np.ldexp(sums, -job.sum_exponent)
    # Each piece of 24 bits is exact in float64, also of a negative sum.
    pieces = [np.floor(np.ldexp(whole, -shift)) % (1 << 24) for shift in range(0, SUM_BITS, 24)]
    as_bytes = np.stack(pieces, axis=1).astype("<u4").view(np.uint8)
    return as_bytes.reshape(len(whole), -1, 4)[..., :3].reshape(job.sum_beats, -1)


def _tiled(job: Job, values: Codes) -> Codes:
    """[..., tiles, tile]: the last block first, filled with zeros to whole tiles."""
    split = (job.blocks - 1) * BLOCK
    tiled = np.zeros((*values.shape[:-1], job.tiles * job.design.tile), np.int8)
    tiled[..., : job.columns - split] = values[..., split:]
    tiled[..., job.short_tiles * job.design.tile :] = values[..., :split]
    return tiled.reshape(*values.shape[:-1], job.tiles, job.design.tile)


def _by_table(design: Design, tiles: Codes) -> Codes:
    """[..., tile] to [..., group, tables]."""
    filled = np.zeros((*tiles.shape[:-1], design.group * design.tables), np.int8)
    filled[..., : design.tile] = tiles
    return filled.reshape(*tiles.shape[:-1], design.group, design.tables)


def _codebook(job: Job) -> Bytes:
    """A level a word, in the order of the codes' low bits."""
    words = np.zeros((job.codebook_words, job.design.word_bytes), np.int8)
    words[np.arange(job.format.code_min, job.format.code_max + 1), 0] = job.format.levels
    return words.view(np.uint8)


def _sets(job: Job, codes: Codes, scales: Scales) -> Bytes:
    """The words for adders and multipliers. A slice's part of each is 16 bits."""
    design = job.design
    padding = ((0, -len(codes) % design.slices), (0, 0))
    tiled = _tiled(job, np.pad(codes, padding)).view(np.uint8).reshape(-1)
    planes = [
        np.packbits(tiled & np.uint8(1 << plane), bitorder="little").view("<u2")
        for plane in reversed(range(job.planes))
    ]
    rows = np.stack(planes, axis=1).reshape(-1, job.tiles * job.planes)
    block_ends = (job.short_tiles + design.tiles_per_block * np.arange(job.blocks)) * job.planes
    in_order = np.roll(np.pad(scales, padding), 1, axis=1).astype("<f2").view("<u2")
    rows = np.insert(rows, block_ends, in_order, axis=1)
    words = rows.reshape(-1, design.slices, rows.shape[1]).transpose(0, 2, 1)
    return np.ascontiguousarray(words).view(np.uint8).reshape(-1, design.word_bytes)


def _panels(job: Job, codes: Codes, scales: Scales, bundles: int) -> Bytes:
    """The words of consecutive panels of `bundles` bundles each."""
    design = job.design
    sets, per_word = bundles * BUNDLE_SETS, design.sets_per_scale_word
    padding = ((0, -len(codes) % (sets * design.slices)), (0, 0))
    tiled = _tiled(job, np.pad(codes, padding)).reshape(-1, design.slices, job.tiles, design.tile)
    code_words = _code_words(job, tiled).reshape(-1, sets, job.tiles, job.planes, design.word_bytes)
    panels = len(code_words)

    in_order = np.roll(np.pad(scales, padding), 1, axis=1).astype("<f2")
    grouped = in_order.reshape(panels, -1, per_word * design.slices, job.blocks)
    scale_bytes = np.ascontiguousarray(grouped.transpose(3, 0, 1, 2)).view(np.uint8)
    scale_words = np.zeros((job.blocks, panels, sets // per_word, 1, design.word_bytes), np.uint8)
    scale_words[:, :, :, 0, : scale_bytes.shape[-1]] = scale_bytes

    passes = []
    for tile in range(job.tiles):
        words = code_words[:, :, tile].reshape(panels, sets // per_word, -1, design.word_bytes)
        block, beyond = divmod(tile + 1 - job.short_tiles, design.tiles_per_block)
        if beyond == 0:
            words = np.concatenate([scale_words[block], words], axis=2)
        passes.append(words.reshape(panels, -1, design.word_bytes))
    return np.concatenate(passes, axis=1).reshape(-1, design.word_bytes)


def _code_words(job: Job, codes: Codes) -> Bytes:
    """[sets, slices, tiles, tile] to [sets, tiles, planes, word bytes]."""
    encode = _bit_words if job.design.digits.only_odd else _trit_words
    return encode(job, np.ascontiguousarray(codes.transpose(0, 2, 1, 3)))


def _bit_words(job: Job, codes: Codes) -> Bytes:
    design = job.design
    unsigned = codes.view(np.uint8) + np.uint8(1 << job.planes - 1)
    planes = [
        np.packbits((unsigned & np.uint8(1 << plane)).reshape(-1), bitorder="little")
        for plane in reversed(range(job.planes))
    ]
    # A slice is one machine word here, so all its tables are recoded at once.
    shape = (*codes.shape[:2], design.slices)
    slices = np.stack(
        [plane.view(f"<u{design.tile // 8}").reshape(shape) for plane in planes], axis=2
    )
    slices ^= _bit_recoding(design)[slices & (1 << design.tables) - 1]
    return slices.view(np.uint8)


@cache
def _bit_recoding(design: Design) -> NDArray[np.unsignedinteger]:
    """What to XOR into a slice of plain bits, by the bits of each table's first column."""
    first = np.arange(1 << design.tables, dtype=np.uint64)
    signs = _relative(
        (~first[:, None] >> np.arange(design.tables, dtype=np.uint64) & 1).astype(np.uint8)
    )
    flips = first ^ (signs.astype(np.uint64) << np.arange(design.tables, dtype=np.uint64)).sum(
        axis=1
    )
    for column in range(1, design.group):
        flips |= first << np.uint64(column * design.tables)
    recoding: NDArray[np.unsignedinteger] = flips.astype(f"<u{design.tile // 8}")
    return recoding


def _trit_words(job: Job, codes: Codes) -> Bytes:
    design = job.design
    grouped = _by_table(design, codes)
    planes = []
    for digit_of in _trit_planes(job):
        trits = digit_of[grouped.view(np.uint8)]
        trits.reshape(*codes.shape[:-1], -1)[..., design.tile :] = 0
        value = trits[..., 0, :] + 3 * trits[..., 1, :] + 9 * trits[..., 2, :]
        address = np.abs(value).view(np.uint8)
        fields = [_relative((value < 0).view(np.uint8))]
        fields += [address & np.uint8(1 << bit) for bit in range(design.address_bits)]
        bits = np.concatenate(fields, axis=-1)[..., : design.slice_bits]
        planes.append(np.packbits(bits.reshape(*codes.shape[:2], -1), axis=-1, bitorder="little"))
    return np.stack(planes, axis=2)


def _trit_planes(job: Job) -> Codes:
    """[planes, 256]: each code's balanced ternary digits, the highest first, by its byte."""
    codes = np.arange(256, dtype=np.uint8).view(np.int8).astype(np.int32)
    levels = 2 * codes + 1 if job.format.mid_rise else codes
    places = 3 ** np.arange(job.planes)[::-1, None]
    digits: Codes = ((levels + job.design.digits.reach(job.planes)) // places % 3 - 1).astype(
        np.int8
    )
    return digits


def _relative(negative: Bytes) -> Bytes:
    """Signs by table as the adder tree wants them: table t's against table t AND (t - 1)'s."""
    tables = np.arange(negative.shape[-1])
    relative: Bytes = negative ^ negative[..., tables & tables - 1]
    relative[..., 0] = negative[..., 0]
    return relative
