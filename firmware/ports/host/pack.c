/* The inverse of stored_quad in kernels/product.h. */
#include "host.h"

enum { CHUNK_QUADS = PIQ_CHUNK_COLUMNS / 4, TASK_GROUPS = 8 };

typedef struct {
    uint8_t *groups;
    const piq_tensor *matrix;
    const uint8_t *rows, *scales;
    size_t row_bytes;
    bool base_three;
} packing;

/* Eight codes of `bits` bits, moved apart to a byte each. */
static inline uint64_t spread_codes(uint64_t x, uint32_t bits) {
    const uint64_t four = (1ull << 4 * bits) - 1;
    const uint64_t two = ((1ull << 2 * bits) - 1) * 0x100000001ull;
    const uint64_t one = ((1ull << bits) - 1) * 0x1000100010001ull;
    x = (x & four) | (x >> 4 * bits & four) << 32;
    x = (x & two) | (x >> 2 * bits & two) << 16;
    return (x & one) | (x >> bits & one) << 8;
}

static inline void read_chunk(uint32_t quads[CHUNK_QUADS], const packing *p, const uint8_t *row,
                              uint32_t chunk, uint32_t bits) {
    static const uint8_t trit_factors[] = {1, 3, 9, 27, 81};
    if (p->base_three) {
        uint8_t trits[PIQ_CHUNK_COLUMNS] = {0};
        for (uint32_t i = 0, c = chunk * PIQ_CHUNK_COLUMNS;
             i < PIQ_CHUNK_COLUMNS && c < p->matrix->columns; i++, c++)
            trits[i] = row[c / 5] / trit_factors[c % 5] % 3;
        piq_copy(quads, trits, sizeof trits);
        return;
    }
    for (uint32_t eighth = 0; eighth < CHUNK_QUADS / 2; eighth++) {
        const size_t start = (chunk * CHUNK_QUADS / 2 + eighth) * bits;
        uint64_t codes = 0;
        if (start + sizeof codes <= p->row_bytes) piq_copy(&codes, row + start, sizeof codes);
        else
            for (size_t i = start; i < p->row_bytes; i++)
                codes |= (uint64_t)row[i] << 8 * (i - start);
        codes = bits == 8 ? codes ^ 0x8080808080808080ull : spread_codes(codes, bits);
        quads[2 * eighth] = (uint32_t)codes;
        quads[2 * eighth + 1] = (uint32_t)(codes >> 32);
    }
}

static inline void write_chunk(uint32_t *lines, const uint32_t quads[CHUNK_QUADS], uint32_t bits) {
    const uint32_t fields = bits == 2 ? 4 : bits <= 4 ? 2 : 1, shift = bits / 3;
    uint32_t words[CHUNK_QUADS] = {0};
    for (uint32_t i = 0; i < CHUNK_QUADS; i++)
        words[i / fields] |= quads[i] << i % fields * (8 / fields);
    for (uint32_t first = 0; bits % 3 == 0 && first < CHUNK_QUADS / fields; first += 4) {
        /* Each free bit sets one bit of the fourth word. */
        uint32_t *w = words + first;
        const uint32_t free_bits = bits == 3 ? 0x88888888u : 0xC0C0C0C0u;
        const uint32_t wrong = w[0] >> 2 * shift ^ w[1] >> shift ^ w[2] ^ w[3] << shift;
        for (uint32_t i = 0; i < 3; i++) w[i] |= wrong << (2 - i) * shift & free_bits;
    }
    for (uint32_t line = 0; line < bits; line++)
        lines[line * PIQ_GROUP_ROWS] = words[bits % 3 ? line : line + line / 3];
}

static inline __attribute__((always_inline)) void pack_row(const packing *p, uint32_t row,
                                                           uint32_t bits) {
    const uint32_t chunks = piq_ceil_div(p->matrix->columns, PIQ_CHUNK_COLUMNS),
                   lane = row % PIQ_GROUP_ROWS;
    const uint8_t *scale = p->scales + (size_t)2 * row * piq_ceil_div(chunks, PIQ_BLOCK_CHUNKS);
    uint8_t *out = p->groups + (size_t)(row / PIQ_GROUP_ROWS) * piq_group_bytes(p->matrix);
    for (uint32_t chunk = 0; chunk < chunks; chunk++) {
        uint32_t quads[CHUNK_QUADS];
        read_chunk(quads, p, p->rows + row * p->row_bytes, chunk, bits);
        write_chunk((uint32_t *)(void *)out + lane, quads, bits);
        out += bits * PIQ_LINE_BYTES;
        if ((chunk + 1) % PIQ_BLOCK_CHUNKS == 0 || chunk + 1 == chunks) {
            piq_copy(out + 2 * lane, scale, 2);
            scale += 2;
            out += PIQ_SCALES_BYTES;
        }
    }
}

static void pack_groups(void *job, uint32_t index, uint32_t thread) {
    const packing p = *(const packing *)job;
    const uint32_t first = index * TASK_GROUPS * PIQ_GROUP_ROWS;
    (void)thread;
    for (uint32_t row = first; row < piq_min(p.matrix->rows, first + TASK_GROUPS * PIQ_GROUP_ROWS);
         row++) {
        switch (p.matrix->bits) {
        case 2: pack_row(&p, row, 2); break;
        case 3: pack_row(&p, row, 3); break;
        case 4: pack_row(&p, row, 4); break;
        case 6: pack_row(&p, row, 6); break;
        default: pack_row(&p, row, 8);
        }
    }
}

void piq_pack(uint8_t *groups, const piq_tensor *matrix, const uint8_t *rows, bool base_three,
              const uint8_t *scales, piq_threads threads) {
    const size_t row_bytes = base_three ? piq_ceil_div(matrix->columns, 5)
                                        : piq_ceil_div(matrix->columns * matrix->bits, 8);
    packing job = {groups, matrix, rows, scales, row_bytes, base_three};
    const uint32_t tasks = piq_ceil_div(piq_groups(matrix), TASK_GROUPS);
    if (threads.run) threads.run(threads.user, threads.count, pack_groups, &job, tasks);
    else
        for (uint32_t index = 0; index < tasks; index++) pack_groups(&job, index, 0);
}
