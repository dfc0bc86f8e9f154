/* A row's exact sum of dots times scales, in a 64-bit integer that is rounded once. */

/* In units of 2^-24, a scale below 128 is an int32: its float16's bits times `factor`, plus
 * `addend`, by its sign and exponent. A larger one has no factor. */
#define UNIT(e) ((e) > 21 ? 0u : (e) ? 1u << (e) >> 1 : 1u)
#define FACTOR(top) ((top) < 32 ? UNIT((top) % 32) : 0u - UNIT((top) % 32))
#define LINE_OF(top) {FACTOR(top), FACTOR(top) * (((top) % 32 ? 1024u : 0u) - (top) * 1024u)}
#define LINES_4(top) LINE_OF(top), LINE_OF(top + 1), LINE_OF(top + 2), LINE_OF(top + 3)
#define LINES_16(top) LINES_4(top), LINES_4(top + 4), LINES_4(top + 8), LINES_4(top + 12)

typedef struct {
    uint32_t factor, addend;
} scale_line;

static const scale_line scale_lines[64] = {LINES_16(0), LINES_16(16), LINES_16(32), LINES_16(48)};

#define SPAN 12u

/* Where a strip's scales lie: `apart` from block to block, but nearer in a short last block. */
typedef struct {
    const uint8_t *first, *last;
    uint32_t apart, blocks;
} strip_scales;

INLINE const uint8_t *scales_of(strip_scales scales, uint32_t block) {
    return block + 1 == scales.blocks ? scales.last : scales.first + block * scales.apart;
}

INLINE uint32_t scale_bits(const uint8_t *scales, uint32_t r) {
    uint16_t bits;
    piq_copy(&bits, __builtin_assume_aligned(scales + 2 * r, 2), sizeof bits);
    return bits;
}

/* Its upper half is zero if the total fits 48 bits. */
INLINE uint32_t excess_over_two_floats(int64_t total) { return (uint32_t)(total >> 32) + 0x8000; }

/* Both halves convert exactly, so only their sum rounds. */
INLINE float round_short(int64_t total, float unit) {
    return ((float)(int32_t)(total >> 24) * 0x1p24f + (float)(int32_t)(total & 0xFFFFFF)) * unit;
}

APART float round_long(int64_t total, float unit) {
    /* The last bit remembers whether any were dropped, which is all that rounding asks of them. */
    for (; excess_over_two_floats(total) >> 16; unit *= 256)
        total = total >> 8 | ((total & 0xFF) != 0);
    return round_short(total, unit);
}

/* For scales of any size, in units that follow the row's largest. */
APART float sum_any_row(const block_dots *dots, strip_scales scales, uint32_t r) {
    uint32_t least = 1;
    for (uint32_t i = 0; i < scales.blocks; i++)
        least = piq_max(least + SPAN, scale_bits(scales_of(scales, i), r) >> 10 & 31) - SPAN;
    int64_t total = 0;
    for (uint32_t i = 0; i < scales.blocks; i++) {
        const uint32_t bits = scale_bits(scales_of(scales, i), r), exponent = bits >> 10 & 31;
        const int32_t size = (int32_t)(((bits & 1023) | (exponent ? 1024 : 0))
                                       << (piq_max(exponent, least) - least));
        total += (int64_t)dots[i].halves[r] * (bits >> 15 ? -size : size);
    }
    return round_long(total, piq_float_of((127 - 26 + least) << 23));
}

/* False if a scale or a sum is too large for it. */
INLINE bool sum_usual_rows(float sums[STRIP_ROWS], const block_dots *dots, strip_scales scales) {
    int64_t totals[STRIP_ROWS] = {0};
    /* Backwards, so that the step is the same after the first. */
    uint32_t offset = (scales.blocks - 1) * scales.apart;
    const scale_line *lines = scale_lines;
    dots += scales.blocks - 1;
    OPAQUE_BOTH(lines, dots);
    OPAQUE_BOTH(offset, scales.first);
    for (const uint8_t *at = scales.last;; at = scales.first + (offset -= scales.apart), dots--) {
        OPAQUE(at);
        UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++) {
            const uint32_t bits = scale_bits(at, r), factor = lines[bits >> 10].factor;
            if (__builtin_expect(!factor, 0)) return false;
            const int32_t scale = (int32_t)(bits * factor + lines[bits >> 10].addend);
            totals[r] += (int64_t)dots->halves[r] * scale;
            OPAQUE(totals[r]);
        }
        if (!offset) break;
    }
    uint32_t excess = 0;
    UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++) {
        excess |= excess_over_two_floats(totals[r]);
        sums[r] = round_short(totals[r], 0x1p-25f);
    }
    return !(excess >> 16);
}

INLINE void finish_strip(const piq_product *product, const block_dots *dots, strip_scales scales,
                         uint32_t row, uint32_t vector) {
    float y[STRIP_ROWS], spare[STRIP_ROWS];
    if (__builtin_expect(!sum_usual_rows(y, dots, scales), 0)) {
        ROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++)
            spare[r] = sum_any_row(dots, scales, r);
        UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++)
            y[r] = spare[r];
    }
    const uint32_t rows = product->matrix->rows - row;
    float *outputs = product->outputs + vector * product->output_stride + row;
    UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++)
        y[r] = y[r] * product->inputs->steps[vector] * product->matrix->power;
    if (product->bias) {
        UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++)
            y[r] += product->bias[row + r];
    }
    if (__builtin_expect(rows < STRIP_ROWS, 0)) {
        UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++)
            spare[r] = y[r];
        ROLLED for (uint32_t r = 0; r < rows; r++)
            outputs[r] = product->adds ? spare[r] + outputs[r] : spare[r];
        return;
    }
    if (product->adds) {
        UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++)
            y[r] += outputs[r];
    }
    UNROLLED for (uint32_t r = 0; r < STRIP_ROWS; r++)
        outputs[r] = y[r];
}

APART void finish_panel(const piq_product *product, const row_panel *panel, uint32_t vector) {
    const uint32_t apart = whole_block_bytes(product->matrix->bits), blocks = panel->blocks;
    const uint32_t last = piq_group_bytes(product->matrix) - PIQ_SCALES_BYTES;
    const uint32_t first = piq_min(apart - PIQ_SCALES_BYTES, last);
    const block_dots *dots = panel->dots;
    uint32_t row = panel->first_row;
    for (const uint8_t *const *strip = panel->starts, *const *end = strip + panel->strips;
         strip != end; strip++, dots += blocks, row += STRIP_ROWS) {
        OPAQUE_BOTH(row, dots);
        /* A row has four bytes of a line, and two of the scales. */
        const uint8_t *start = *strip - row % PIQ_GROUP_ROWS * 2;
        finish_strip(product, dots, (strip_scales){start + first, start + last, apart, blocks}, row,
                     vector);
    }
}
