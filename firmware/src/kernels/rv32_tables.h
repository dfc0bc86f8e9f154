/* Four 2-bit MACs in one look-up: each byte of a row indexes the 256 dots that it could give. */

/* Entries are made two to a word, and must be positive so that neither borrows from the other. */
#define ENTRY_BIAS 4096u
#define CHUNK_TABLES (PIQ_CHUNK_COLUMNS / 4)
#define TABLE_BYTES 512
#define CHUNK_BYTES (2 * PIQ_LINE_BYTES)
#define TERNARY_OFFSET 2

typedef struct {
    uint32_t entries[CHUNK_TABLES * TABLE_BYTES / 4];
} chunk_tables;

/* A byte's codes are for columns four apart. Each is below `values`. An entry is in halves. */
INLINE void make_table(uint32_t *entries, const int8_t *activations, int values) {
    uint32_t steps[4], twice = 2 * BOTH_HALVES;
    OPAQUE(twice);
    UNROLLED for (int i = 0; i < 4; i++)
        steps[i] = (uint32_t)activations[4 * i] * twice;
    uint32_t third = ENTRY_BIAS * BOTH_HALVES + (steps[0] << 16);
    UNROLLED for (int i = 0; i < values; i++, third += steps[3]) {
        uint32_t second = third;
        UNROLLED for (int j = 0; j < values; j++, second += steps[2]) {
            uint32_t first = second;
            UNROLLED for (int k = 0; k < values; k++, first += steps[1]) {
                OPAQUE(first);
                entries[32 * i + 8 * j + 2 * k] = first;
                entries[32 * i + 8 * j + 2 * k + 1] = first + 2 * steps[0];
                if (k == 0) second = first;
                if (k == 0 && j == 0) third = first;
            }
        }
    }
}

INLINE void make_tables_as(int values, chunk_tables *tables, const int8_t *activations,
                           uint32_t chunks) {
    uint8_t *table = (uint8_t *)tables;
    ROLLED for (uint32_t lines = 2 * chunks; lines; lines--, activations += 12) {
        ROLLED for (const int8_t *end = activations + 4; activations != end; table += TABLE_BYTES)
            make_table((uint32_t *)(void *)table, activations++, values);
    }
}

APART void make_tables(chunk_tables *tables, const int8_t *activations, uint32_t chunks,
                       const piq_tensor *matrix) {
    if (matrix->offset == TERNARY_OFFSET) make_tables_as(3, tables, activations, chunks);
    else make_tables_as(4, tables, activations, chunks);
}

/* `middle` is that of the chunk's tables, since a load reaches 2 KiB either way. */
INLINE void add_by_tables(int32_t dots[STRIP_ROWS], const uint8_t *lines, const uint8_t *middle) {
    UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++) {
        UNROLLED for (int line = 0; line < 2; line++) {
            /* Four at a time, so that a core that runs in order need not wait for its loads. */
            uint16_t found[4];
            UNROLLED for (int i = 0; i < 4; i++) {
                const uint8_t *entry = middle + 2 * lines[line * PIQ_LINE_BYTES + 4 * r + i];
                KEEP(entry);
                entry += (4 * line + i - 4) * TABLE_BYTES;
                piq_copy(found + i, __builtin_assume_aligned(entry, 2), 2);
            }
            dots[r] += found[0] + found[1] + found[2] + found[3];
            OPAQUE(dots[r]);
        }
    }
}

INLINE void dot_block_by_tables(const row_panel *panel, uint32_t block, const chunk_tables *tables,
                                uint32_t chunks, int32_t correction) {
    const uint8_t *const *start = panel->starts, *const *const last = start + panel->strips;
    const uint8_t *first = (const uint8_t *)tables + sizeof *tables / 2;
    const uint32_t blocks = panel->blocks;
    uint32_t skipped = block * whole_block_bytes(2), bytes = chunks * CHUNK_BYTES;
    OPAQUE_BOTH(first, correction);
    OPAQUE_BOTH(skipped, bytes);
    for (block_dots *out = panel->dots + block;; out += blocks) {
        const uint8_t *lines = *start + skipped, *end = lines + bytes, *middle = first;
        int32_t dots[STRIP_ROWS];
        UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++)
            dots[r] = correction;
        do {
            add_by_tables(dots, lines, middle);
            middle += sizeof *tables;
            lines += CHUNK_BYTES;
            OPAQUE(lines);
        } while (lines != end);
        UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++)
            out->halves[r] = dots[r];
        if (++start == last) break;
    }
}

/* A panel's first `chunks`. It goes block by block, so that 32 KiB of tables stay in the cache. */
APART void dot_by_tables(const row_panel *panel, const chunk_tables *tables, uint32_t chunks,
                         const int32_t *block_sums, int32_t offset) {
    /* These wait in memory, which leaves the registers to the inner loops. */
    volatile struct {
        const chunk_tables *tables;
        const int32_t *block_sums;
        uint32_t chunks, block;
        int32_t offset;
    } outer = {tables, block_sums, chunks, 0, offset};
    for (uint32_t block; (block = outer.block++) * PIQ_BLOCK_CHUNKS < (chunks = outer.chunks);) {
        const uint32_t own = piq_min(PIQ_BLOCK_CHUNKS, chunks - block * PIQ_BLOCK_CHUNKS);
        const int32_t biases = (int32_t)(own * CHUNK_TABLES * ENTRY_BIAS);
        dot_block_by_tables(panel, block, outer.tables + block * PIQ_BLOCK_CHUNKS, own,
                            -outer.offset * outer.block_sums[block] - biases);
    }
}
