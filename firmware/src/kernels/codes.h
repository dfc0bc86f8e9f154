/* Reading an image's codes and scales. */

#ifndef HALVES_TO_INTS
#define HALVES_TO_INTS(x) CONVERT(x, row_ints)
#endif

#define CHUNK_QUADS (PIQ_CHUNK_COLUMNS / 4)
#define EACH_BYTE 0x01010101u

INLINE words load_words(const uint8_t *lines, int line) {
    words loaded;
    piq_copy(&loaded, __builtin_assume_aligned(lines + line * PIQ_LINE_BYTES, 4), sizeof loaded);
    return loaded;
}

/* Word `index` of a chunk. At 3 and 6 bits, every fourth is spread over the three before it. */
INLINE words code_word(const uint8_t *lines, int bits, int index) {
    if (bits % 3) return load_words(lines, index);
    const int first = index / 4 * 3, shift = bits / 3;
    if (index % 4 < 3) return load_words(lines, first + index % 4);
    const words mixed = load_words(lines, first) >> shift ^ load_words(lines, first + 1);
    return (mixed >> shift ^ load_words(lines, first + 2)) >> shift;
}

/* The stored values of a chunk's columns 4 `index` to 4 `index` + 3. */
INLINE words stored_quad(const uint8_t *lines, int bits, int index, int excess) {
    const int fields = bits == 2 ? 4 : bits <= 4 ? 2 : 1;
    const words word = code_word(lines, bits, index / fields);
    return word >> (index % fields * (8 / fields) - excess) & ((1u << bits) - 1) * EACH_BYTE
                                                                  << excess;
}

/* Each float16 times 2^-112, which is exact and needs no special case. */
INLINE row_floats load_small_scales(const uint8_t *scales) {
    row_halves halves;
    piq_copy(&halves, __builtin_assume_aligned(scales, 2), sizeof halves);
    const words moved = (words)HALVES_TO_INTS(halves) << 13 & 0x8FFFE000u;
    row_floats result;
    piq_copy(&result, &moved, sizeof result);
    return result;
}

/* A row's weights, before any transform is undone. */
KERNEL void look_up(float *y, const piq_tensor *matrix, const uint8_t *data, uint32_t row) {
    const uint32_t vector = row / ROW_LANES, lane = row % ROW_LANES,
                   chunk_bytes = matrix->bits * PIQ_LINE_BYTES;
    for (uint32_t start = 0; start < matrix->columns; start += PIQ_BLOCK) {
        const uint32_t columns = piq_min(PIQ_BLOCK, matrix->columns - start);
        const uint8_t *end = data + piq_ceil_div(columns, PIQ_CHUNK_COLUMNS) * chunk_bytes;
        const row_floats scales = load_small_scales(end + vector * sizeof(row_halves)) * 0x1p112f;
        const float scale = piq_float_of(load_word((const uint8_t *)&scales + 4 * lane));
        for (uint32_t column = 0; column < columns; column += 4) {
            const uint8_t *lines =
                data + column / PIQ_CHUNK_COLUMNS * chunk_bytes + vector * sizeof(words);
            const words codes = stored_quad(lines, (int)matrix->bits, column / 4 % CHUNK_QUADS, 0);
            const int8_t *stored = (const int8_t *)&codes + 4 * lane;
            for (uint32_t i = 0; i < piq_min(4, columns - column); i++) {
                const int level = matrix->has_levels ? matrix->levels[stored[i]] : stored[i];
                y[start + column + i] =
                    (float)(2 * level - matrix->offset) * 0.5f * scale * matrix->power;
            }
        }
        data = end + PIQ_SCALES_BYTES;
    }
}
