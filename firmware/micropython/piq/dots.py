"""The integer dot products of a group of 16 rows: all that knows the order of an image's codes.

The kernels add to `sums`, which has 24 words for each block: one for each row, then the scales.
Their sums wrap at 32 bits.
"""

import micropython

from .generated import BLOCK, CHUNK_COLUMNS, GROUP_ROWS, LINE_BYTES

SUMS_WORDS = 24


def stored_values(matrix, group: memoryview, row: int):
    """Each column's stored value in one row, with its block's scale as float16's bits."""
    bits = matrix.bits
    fields = {2: 4, 3: 2, 4: 2}.get(bits, 1)
    for first in range(0, matrix.columns, BLOCK):
        chunks = min(BLOCK // CHUNK_COLUMNS, matrix.chunks - first // CHUNK_COLUMNS)
        scales = group[chunks * bits * LINE_BYTES :]
        scale = scales[2 * row] | scales[2 * row + 1] << 8
        for column in range(min(BLOCK, matrix.columns - first)):
            word, field = divmod(column % CHUNK_COLUMNS // 4, fields)
            at = column // CHUNK_COLUMNS * bits * LINE_BYTES + 4 * row + column % 4
            if bits % 3:
                byte = group[at + word * LINE_BYTES]
            elif word % 4 < 3:
                byte = group[at + (word - word // 4) * LINE_BYTES]
            else:
                at, byte = at + word // 4 * 3 * LINE_BYTES, 0
                for line in range(at, at + 3 * LINE_BYTES, LINE_BYTES):
                    above = group[line + 1] << 8 if column % 4 < 3 else 0
                    byte = (byte ^ group[line] ^ above) >> bits // 3
            yield byte >> field * 8 // fields & (1 << bits) - 1, scale
        group = scales[2 * GROUP_ROWS :]


@micropython.viper
def arrange(codes: ptr8, out: ptr32, i: int, paired: int, block_sums: ptr32):
    """arrange(codes, out, columns, ...): a word for each activation, or for each pair.

    It fills the last chunk with zeros, and sums each block.
    """
    columns = i
    i = 0
    while i < columns + 31 & -32:
        if i & 255 == 0:
            block_sums[i >> 8] = 0
        code = (codes[i] ^ 128) - 128 if i < columns else 0
        block_sums[i >> 8] += code
        if paired == 0:
            out[i] = code
        elif i & 2:
            out[i >> 2 << 1 | i & 1] += code
        else:
            out[i >> 2 << 1 | i & 1] = code << 16
        i += 1


@micropython.viper
def start_sums(sums: ptr32, scales: ptr32, i: int, chunks: int, bits: int):
    """start_sums(sums, page, offset, ...) clears the sums and fetches the scales."""
    scales = ptr32(int(scales) + i)
    while chunks > 0:
        scales = ptr32((chunks if chunks < 8 else 8) * bits * 64 + int(scales))
        i = 8
        while i:
            i -= 1
            sums[16] = scales[0]
            sums[0] = 0
            sums[8] = 0
            sums = ptr32(int(sums) + 4)
            scales = ptr32(int(scales) + 4)
        sums = ptr32(int(sums) + 64)
        chunks -= 8


@micropython.viper
def paired_dots(w: int, acc: int, mask: int, line: ptr32, pairs: ptr32, sums: ptr32):
    """paired_dots(offset, chunks, bits, page, ...) for 2, 3, 4 and 6 bits.

    (c + d x 2^16) x (a x 2^16 + b) has ca + db in its upper half, so one multiplication serves
    two weights. The halves are signed and hold 32 weights' sum at 3 bits, 16 at 4 and 4 at 6.
    `half` is 2^15 in both, which keeps the lower from borrowing.
    """
    line = ptr32(w + int(line))
    chunks = acc
    bits = mask
    mask = ((1 << bits) - 1) * 0x10001
    half = int(uint(0x10001) << 15)
    for chunk in range(chunks):
        a0 = pairs[0]
        a1 = pairs[1]
        a2 = pairs[2]
        a3 = pairs[3]
        a4 = pairs[4]
        a5 = pairs[5]
        a6 = pairs[6]
        a7 = pairs[7]
        a8 = pairs[8]
        a9 = pairs[9]
        a10 = pairs[10]
        a11 = pairs[11]
        a12 = pairs[12]
        a13 = pairs[13]
        a14 = pairs[14]
        a15 = pairs[15]
        pairs = ptr32(int(pairs) + 64)
        end = int(sums) + 64
        if bits == 2:
            while int(sums) != end:
                acc = half
                w = line[0]
                acc = (w & mask) * a0 + acc
                acc = (w >> 8 & mask) * a1 + acc
                acc = (w >> 2 & mask) * a2 + acc
                acc = (w >> 10 & mask) * a3 + acc
                acc = (w >> 4 & mask) * a4 + acc
                acc = (w >> 12 & mask) * a5 + acc
                acc = (w >> 6 & mask) * a6 + acc
                acc = (w >> 14 & mask) * a7 + acc
                w = line[16]
                acc = (w & mask) * a8 + acc
                acc = (w >> 8 & mask) * a9 + acc
                acc = (w >> 2 & mask) * a10 + acc
                acc = (w >> 10 & mask) * a11 + acc
                acc = (w >> 4 & mask) * a12 + acc
                acc = (w >> 12 & mask) * a13 + acc
                acc = (w >> 6 & mask) * a14 + acc
                acc = (w >> 14 & mask) * a15 + acc
                sums[0] = (acc >> 16 & 0xFFFF) - 0x8000 + sums[0]
                sums = ptr32(int(sums) + 4)
                line = ptr32(int(line) + 4)
        elif bits == 6:
            while int(sums) != end:
                acc = sums[0] - 8 * 0x8000
                w = line[0]
                acc = ((w >> 8 & mask) * a1 + (w & mask) * a0 + half >> 16 & 0xFFFF) + acc
                w = line[16]
                acc = ((w >> 8 & mask) * a3 + (w & mask) * a2 + half >> 16 & 0xFFFF) + acc
                w = line[32]
                acc = ((w >> 8 & mask) * a5 + (w & mask) * a4 + half >> 16 & 0xFFFF) + acc
                w = int(((uint(line[0]) >> 2 ^ line[16]) >> 2 ^ w) >> 2)
                acc = ((w >> 8 & mask) * a7 + (w & mask) * a6 + half >> 16 & 0xFFFF) + acc
                w = line[48]
                acc = ((w >> 8 & mask) * a9 + (w & mask) * a8 + half >> 16 & 0xFFFF) + acc
                w = line[64]
                acc = ((w >> 8 & mask) * a11 + (w & mask) * a10 + half >> 16 & 0xFFFF) + acc
                w = line[80]
                acc = ((w >> 8 & mask) * a13 + (w & mask) * a12 + half >> 16 & 0xFFFF) + acc
                w = int(((uint(line[48]) >> 2 ^ line[64]) >> 2 ^ w) >> 2)
                acc = ((w >> 8 & mask) * a15 + (w & mask) * a14 + half >> 16 & 0xFFFF) + acc
                sums[0] = acc
                sums = ptr32(int(sums) + 4)
                line = ptr32(int(line) + 4)
        else:
            four = bits & 4
            while int(sums) != end:
                acc = half
                w = line[0]
                acc = (w & mask) * a0 + acc
                acc = (w >> 8 & mask) * a1 + acc
                acc = (w >> 4 & mask) * a2 + acc
                acc = (w >> 12 & mask) * a3 + acc
                w = line[16]
                acc = (w & mask) * a4 + acc
                acc = (w >> 8 & mask) * a5 + acc
                acc = (w >> 4 & mask) * a6 + acc
                acc = (w >> 12 & mask) * a7 + acc
                if four:
                    sums[0] = (acc >> 16 & 0xFFFF) - 0x8000 + sums[0]
                    acc = half
                w = line[32]
                acc = (w & mask) * a8 + acc
                acc = (w >> 8 & mask) * a9 + acc
                acc = (w >> 4 & mask) * a10 + acc
                acc = (w >> 12 & mask) * a11 + acc
                w = line[48] if four else int(((uint(line[0]) >> 1 ^ line[16]) >> 1 ^ w) >> 1)
                acc = (w & mask) * a12 + acc
                acc = (w >> 8 & mask) * a13 + acc
                acc = (w >> 4 & mask) * a14 + acc
                acc = (w >> 12 & mask) * a15 + acc
                sums[0] = (acc >> 16 & 0xFFFF) - 0x8000 + sums[0]
                sums = ptr32(int(sums) + 4)
                line = ptr32(int(line) + 4)
        line = ptr32((bits - 1) * 64 + int(line))
        if chunk & 7 == 7:
            line = ptr32(int(line) + 32)
            sums = ptr32(int(sums) + 32)
        else:
            sums = ptr32(int(sums) - 64)


@micropython.viper
def table_dots(w: int, acc: int, levels: ptr32, bits: int, line: ptr32, inputs: ptr32, sums: ptr32):
    """table_dots(offset, chunks, levels, bits, page, ...) for 8 bits and for codebooks."""
    line = ptr32(w + int(line))
    chunks = acc
    mask = (1 << bits) - 1
    for chunk in range(chunks):
        for quad in range(8):
            a0 = inputs[0]
            a1 = inputs[1]
            a2 = inputs[2]
            a3 = inputs[3]
            inputs = ptr32(int(inputs) + 16)
            word = quad if bits == 8 else quad >> 1
            shift = 0 if bits == 8 else (quad & 1) << 2
            folded = word == 3 and bits == 3
            words = line if folded else ptr32(word * 64 + int(line))
            out = sums
            end = int(sums) + 64
            while int(out) != end:
                w = words[0]
                if folded:
                    w = int(((uint(w) >> 1 ^ words[16]) >> 1 ^ words[32]) >> 1)
                w >>= shift
                acc = levels[w & mask] * a0
                acc = levels[w >> 8 & mask] * a1 + acc
                acc = levels[w >> 16 & mask] * a2 + acc
                out[0] = levels[w >> 24 & mask] * a3 + acc + out[0]
                out = ptr32(int(out) + 4)
                words = ptr32(int(words) + 4)
        line = ptr32(bits * 64 + int(line))
        if chunk & 7 == 7:
            line = ptr32(int(line) + 32)
            sums = ptr32(int(sums) + 96)
