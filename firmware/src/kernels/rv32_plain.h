/* One MAC a multiply, for levels that fill a byte. */

INLINE void add_plain_chunk(int bits, int32_t *dots, const uint8_t *lines, const int8_t *levels,
                            const int8_t *activations) {
    /* As many activations as stay in registers. */
    enum { COLUMNS = 16 };
    const int part_lines = bits == 8 ? COLUMNS / 4 : 0;
    UNROLLED for (int part = 0; part < (int)PIQ_CHUNK_COLUMNS / COLUMNS; part++) {
        int32_t held[COLUMNS];
        UNROLLED for (int i = 0; i < COLUMNS; i++)
            held[i] = activations[part * COLUMNS + i];
        ROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++) {
            const uint8_t *row = lines + part * part_lines * PIQ_LINE_BYTES + 4 * r;
            int32_t dot = dots[r];
            uint32_t word = 0;
            UNROLLED for (int i = 0; i < COLUMNS; i++) {
                if (bits < 8 && i % 8 == 0) word = code_word(row, bits, 2 * part + i / 8);
                const uint32_t stored = word >> (i % 4 * 8 + i / 4 % 2 * 4) & ((1u << bits) - 1);
                dot += held[i] *
                       (bits < 8 ? levels[stored] : (int8_t)row[i / 4 * PIQ_LINE_BYTES + i % 4]);
                OPAQUE(dot);
            }
            dots[r] = dot;
        }
    }
}

APART void add_plainly(int32_t *dots, const uint8_t *lines, const piq_tensor *matrix,
                       const int8_t *activations) {
    if (matrix->bits == 8) add_plain_chunk(8, dots, lines, NULL, activations);
    else if (matrix->bits == 4) add_plain_chunk(4, dots, lines, matrix->levels, activations);
    else add_plain_chunk(3, dots, lines, matrix->levels, activations);
}

/* One strip. */
APART void dot_plainly(block_dots *block, const uint8_t *lines, const piq_tensor *matrix,
                       const int8_t *activations, const int32_t *block_sum) {
    for (uint32_t chunks = chunks_of(matrix); chunks; block++, block_sum++) {
        int32_t dots[STRIP_ROWS] = {0};
        for (uint32_t i = 0; i < PIQ_BLOCK_CHUNKS && chunks; i++, chunks--) {
            add_plainly(dots, lines, matrix, activations);
            lines += matrix->bits * PIQ_LINE_BYTES;
            activations += PIQ_CHUNK_COLUMNS;
        }
        for (uint32_t r = 0; r < STRIP_ROWS; r++)
            block->halves[r] = 2 * dots[r] - matrix->offset * *block_sum;
        if (chunks) lines += PIQ_SCALES_BYTES;
    }
}
