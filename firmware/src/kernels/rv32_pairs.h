/* Two MACs in one multiply.
 *
 * A mask leaves two codes in a word, as u + (v << 16). Times the pair b + (a << 16), that gives
 * u a + v b in the upper half, and u b in the lower. Products are added for as long as both halves
 * hold them. A sum starts from a value that centres the codes on zero, which doubles that run, and
 * that keeps the lower half positive and its top bit clear. One shift then gives the dot in halves.
 */

#define CHUNK_PAIRS (PIQ_CHUNK_COLUMNS / 2)
#define BOTH_HALVES 0x00010001u

typedef struct {
    uint32_t pairs[CHUNK_PAIRS], starts[4];
} chunk_pairs;

INLINE int pairs_in_a_run(int bits) { return bits == 6 ? 4 : CHUNK_PAIRS; }

/* 2-bit sums have bits to spare, so they lie higher and every other code needs no shift. */
INLINE int lift(int bits) { return bits == 2 ? 2 : 0; }
INLINE int code_lift(int bits, int pair) { return pair / 2 % 2 * lift(bits); }

INLINE void make_pairs_as(int bits, chunk_pairs *chunk, const int8_t *activations) {
    const int run = pairs_in_a_run(bits);
    uint32_t sum = 0;
    UNROLLED for (int i = 0; i < (int)CHUNK_PAIRS; i++) {
        const int8_t *a = activations + i / 2 * 4 + i % 2;
        const uint32_t pair = (uint32_t)a[2] + ((uint32_t)a[0] << 16);
        chunk->pairs[i] = pair << (lift(bits) - code_lift(bits, i));
        sum += pair;
        if ((i + 1) % run) continue;
        chunk->starts[i / run] = (0x4000 - sum * (BOTH_HALVES << (bits - 1))) << lift(bits);
        sum = 0;
    }
}

APART void make_pairs(chunk_pairs *chunk, const int8_t *activations, uint32_t chunks,
                      uint32_t bits) {
    ROLLED for (; chunks; chunks--, chunk++, activations += PIQ_CHUNK_COLUMNS) {
        if (bits == 2) make_pairs_as(2, chunk, activations);
        else if (bits == 3) make_pairs_as(3, chunk, activations);
        else if (bits == 4) make_pairs_as(4, chunk, activations);
        else make_pairs_as(6, chunk, activations);
    }
}

/* The dot of one row with `count` pairs, in halves of centred codes. */
INLINE int32_t dot_row(int bits, const uint8_t *lines, const uint32_t *pairs, int count,
                       const uint32_t *starts) {
    const int fields = bits == 2 ? 4 : bits <= 4 ? 2 : 1, run = pairs_in_a_run(bits);
    const int spread = bits % 3 ? 0 : bits / 3;
    uint32_t sum = 0, mixed = 0;
    int32_t dot = 0;
    UNROLLED for (int index = 0; index < count / 2 / fields; index++) {
        /* As code_word, but the fourth word's last shift joins those of its fields. */
        const int high = index == 3 ? spread : 0;
        uint32_t word = high ? mixed : *(const volatile any_word *)(lines + index * PIQ_LINE_BYTES);
        UNROLLED for (int field = 0; field < fields; field++) {
            const int i = 2 * (index * fields + field), stays = code_lift(bits, i);
            const int shift = high + field * (8 / fields) - stays;
            const uint32_t mask = ((1u << bits) - 1) * BOTH_HALVES << stays;
            if (i % run == 0) sum = starts[i / run];
            sum += (word >> shift & mask) * pairs[i] + (word >> (shift + 8) & mask) * pairs[i + 1];
            if (field + 1 < fields && stays == lift(bits)) OPAQUE_BOTH(sum, word);
            else OPAQUE(sum);
            if ((i + 2) % run == 0) dot += (int32_t)sum >> (15 + lift(bits));
        }
        if (spread) mixed = mixed >> spread ^ word;
    }
    return dot;
}

/* Activations stay in registers while the rows pass. At 6 bits half a chunk's do, which leaves
 * room for the rows' dots too. */
INLINE void add_by_pairs(int bits, int32_t *dots, const uint8_t *lines, const chunk_pairs *chunk) {
    const int parts = bits == 6 ? 2 : 1, count = CHUNK_PAIRS / parts;
    UNROLLED for (int part = 0; part < parts; part++, lines += 3 * PIQ_LINE_BYTES) {
        uint32_t pairs[CHUNK_PAIRS], starts[2];
        UNROLLED for (int i = 0; i < count; i++)
            pairs[i] = chunk->pairs[part * count + i];
        UNROLLED for (int i = 0; i < parts; i++)
            starts[i] = chunk->starts[part * parts + i];
        UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++) {
            const int32_t dot = dot_row(bits, lines + 4 * r, pairs, count, starts);
            if (bits == 6) {
                dots[r] += dot;
                OPAQUE(dots[r]);
            } else {
                ((volatile int32_t *)dots)[r] += dot;
            }
        }
    }
}

INLINE void dot_block_as(int bits, block_dots *block, int32_t correction, const uint8_t *lines,
                         const chunk_pairs *chunk, const chunk_pairs *end) {
    int32_t held[STRIP_ROWS], *dots = bits == 6 ? held : block->halves;
    UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++)
        dots[r] = correction;
    do {
        add_by_pairs(bits, dots, lines, chunk);
        lines += bits * PIQ_LINE_BYTES;
        OPAQUE(lines);
    } while (++chunk != end);
    UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++)
        if (bits == 6) block->halves[r] = held[r];
}

INLINE void dot_by_pairs_as(int bits, block_dots *dots, const uint8_t *lines,
                            const chunk_pairs *chunk, const chunk_pairs *end,
                            const int32_t *block_sum, int32_t offset) {
    /* These wait in memory, since the inner loop needs every register. */
    volatile struct {
        const chunk_pairs *end;
        const int32_t *block_sum;
        const uint8_t *lines;
        int32_t off_centre;
    } outer = {end, block_sum, lines, (1 << bits) - offset};
    for (; chunk != (end = outer.end); chunk = end, outer.lines += whole_block_bytes(bits)) {
        if (end - chunk > (ptrdiff_t)PIQ_BLOCK_CHUNKS) end = chunk + PIQ_BLOCK_CHUNKS;
        dot_block_as(bits, dots++, outer.off_centre * *outer.block_sum++, outer.lines, chunk, end);
    }
}

#define DOT_BY_PAIRS(bits)                                                           \
    APART void dot_by_pairs_##bits(block_dots *dots, const uint8_t *lines,           \
                                   const chunk_pairs *chunk, const chunk_pairs *end, \
                                   const int32_t *block_sums, int32_t offset) {      \
        dot_by_pairs_as(bits, dots, lines, chunk, end, block_sums, offset);          \
    }
DOT_BY_PAIRS(2)
DOT_BY_PAIRS(3)
DOT_BY_PAIRS(4)
DOT_BY_PAIRS(6)

/* One strip, from the start of a block to the end of its rows. */
INLINE void dot_by_pairs(block_dots *dots, const uint8_t *lines, const piq_tensor *matrix,
                         const chunk_pairs *chunk, const chunk_pairs *end, const int32_t *sums) {
    if (matrix->bits == 6) dot_by_pairs_6(dots, lines, chunk, end, sums, matrix->offset);
    else if (matrix->bits == 3) dot_by_pairs_3(dots, lines, chunk, end, sums, matrix->offset);
    else if (matrix->bits == 2) dot_by_pairs_2(dots, lines, chunk, end, sums, matrix->offset);
    else dot_by_pairs_4(dots, lines, chunk, end, sums, matrix->offset);
}
