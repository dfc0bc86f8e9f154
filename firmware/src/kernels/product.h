/* The exact product, for every format and instruction set. The latter defines:
 *
 *   quad, spread(activations)      four activations, ready for every lane
 *   partial, widen(partial)        sums that may be narrow, and their 32-bit value by row
 *   PARTIAL_LIMIT                  the sum of the largest code of each dot that a partial holds
 *   dot_small(partial, w, quad)    adds each word's four codes, 0 to 127, times the activations
 *   dot_signed(partial, w, quad)   the same for int8 levels, each plus SIGNED_BIAS
 *   to_levels(w, levels)           each byte, 0 to 15, through a table
 *   STRIP, CHAINS                  vectors taken side by side; independent sums for each
 *
 * It may also define the conversions below, where a compiler needs the help.
 */

#ifndef INTS_TO_DOUBLES
#define INTS_TO_DOUBLES(x) CONVERT(x, part_doubles)
#define FLOATS_TO_DOUBLES(x) CONVERT(x, part_doubles)
#define DOUBLES_TO_FLOATS(x) CONVERT(x, part_floats)
#define PART(whole, type, part) \
    (((union {                  \
         __typeof__(whole) all; \
         type parts[ROW_PARTS]; \
     }){whole})                 \
         .parts[part])
#define JOIN(low, high)        \
    (((union {                 \
         part_floats parts[2]; \
         row_floats all;       \
     }){{low, high}})          \
         .all)
#endif

#define LINE_VECTORS (PIQ_GROUP_ROWS / ROW_LANES)
#define BATCH 4
#define RUN_CHUNKS 2
/* Measured: narrow codes need the longer lead, and wide ones are slowed by it. */
#define PREFETCH_BYTES(bits) ((bits) <= 3 ? 3072 : 2048)

/* Constants in each copy of the skeleton. */
typedef struct {
    int bits;
    bool has_levels;
    int vectors;
} variant;

INLINE bool is_signed(variant v) { return v.has_levels || v.bits == 8; }

/* Odd quads may stay where they lie in their byte, which spares a shift for each. They then have
 * sums of their own, too large by this many bits. */
INLINE int odd_excess(variant v) {
    if (v.vectors > 1 || v.has_levels) return 0;
    return v.bits == 2 ? 2 : v.bits == 3 && PARTIAL_LIMIT > 1 << 16 ? 4 : 0;
}

INLINE int chains(variant v) {
    return v.vectors > 1 ? v.vectors : odd_excess(v) || PARTIAL_LIMIT > 1 << 16 ? CHAINS : 1;
}

/* Quads of a row that may be added before the partial sums must be widened. */
INLINE int quads_per_widening(variant v) {
    const int largest = is_signed(v) ? 128 : ((1 << v.bits) - 1) << odd_excess(v);
    return PARTIAL_LIMIT / largest * (odd_excess(v) ? 2 : 1);
}

typedef struct {
    part_doubles parts[ROW_PARTS];
} row_doubles;

INLINE void add_scaled(row_doubles *total, row_ints dots, row_floats scales) {
    UNROLLED for (int part = 0; part < ROW_PARTS; part++)
        total->parts[part] += INTS_TO_DOUBLES(PART(dots, part_ints, part)) *
                              FLOATS_TO_DOUBLES(PART(scales, part_floats, part));
}

typedef struct {
    partial partials[BATCH][STRIP];
    row_ints dots[BATCH][STRIP];
} strip_sums;

INLINE void widen_partials(strip_sums *sums, variant v) {
    UNROLLED for (int chain = 0; chain < chains(v); chain++) {
        UNROLLED for (int r = 0; r < STRIP; r++) {
            const row_ints wide = widen(sums->partials[chain][r]);
            sums->dots[v.vectors > 1 ? chain : 0][r] += wide >> (chain % 2 * odd_excess(v));
            sums->partials[chain][r] = (partial){0};
        }
    }
}

INLINE void add_chunk(strip_sums *sums, variant v, const uint8_t *lines, const int8_t *levels,
                      const int8_t *activations, size_t stride) {
    UNROLLED for (int index = 0; index < (int)CHUNK_QUADS; index++) {
        words codes[STRIP];
        UNROLLED for (int r = 0; r < STRIP; r++) {
            codes[r] =
                stored_quad(lines + r * sizeof(words), v.bits, index, index % 2 * odd_excess(v));
            if (v.has_levels) codes[r] = to_levels(codes[r], levels);
        }
        UNROLLED for (int vector = 0; vector < v.vectors; vector++) {
            const quad inputs = spread(activations + vector * stride + 4 * index);
            partial *own = sums->partials[v.vectors > 1 ? vector : index % chains(v)];
            UNROLLED for (int r = 0; r < STRIP; r++)
                own[r] = is_signed(v) ? dot_signed(own[r], codes[r], inputs)
                                      : dot_small(own[r], codes[r], inputs);
        }
        const int limit = quads_per_widening(v);
        if (index + 1 < (int)CHUNK_QUADS && (index + 1) % limit == 0) widen_partials(sums, v);
    }
}

typedef struct {
    const uint8_t *data;
    size_t strip_offset;
    const int8_t *activations;
    size_t stride;
} place;

INLINE void take_chunk(strip_sums *sums, variant v, place *at, const int8_t *levels) {
    if (ROW_LANES > 1 && v.vectors == 1) {
        /* Past the image's end it does nothing, but C forbids such a pointer. */
        const uintptr_t ahead = (uintptr_t)at->data + PREFETCH_BYTES(v.bits);
        UNROLLED for (int line = 0; line < v.bits; line++)
            __builtin_prefetch((const void *)(ahead + line * PIQ_LINE_BYTES));
    }
    add_chunk(sums, v, at->data + at->strip_offset, levels, at->activations, at->stride);
    at->data += v.bits * PIQ_LINE_BYTES;
    at->activations += PIQ_CHUNK_COLUMNS;
}

/* The sums of one strip of a group's rows, in halves and times 2^-112. */
INLINE void sum_strip(row_doubles totals[BATCH][STRIP], variant v, const piq_product *product,
                      const uint8_t *data, uint32_t strip, uint32_t first_vector) {
    const piq_tensor *matrix = product->matrix;
    const size_t stride = product->inputs->stride;
    place at = {data, strip * sizeof(words), product->inputs->codes + first_vector * stride,
                stride};
    const int32_t *block_sums = product->inputs->block_sums + first_vector * (stride / PIQ_BLOCK);
    const int32_t offset = matrix->offset + (is_signed(v) ? 2 * SIGNED_BIAS : 0);
    const bool in_runs = quads_per_widening(v) >= (int)(RUN_CHUNKS * CHUNK_QUADS);
    const uint32_t least_for_a_run = in_runs ? RUN_CHUNKS : UINT32_MAX;

    for (uint32_t left = piq_ceil_div(matrix->columns, PIQ_CHUNK_COLUMNS); left; block_sums++) {
        uint32_t chunks = piq_min(left, PIQ_BLOCK_CHUNKS);
        strip_sums sums = {0};
        left -= chunks;
        /* Whole runs are written out, since the loop's own work shows at 2 and 3 bits. */
        ROLLED for (; chunks >= least_for_a_run; chunks -= RUN_CHUNKS) {
            UNROLLED for (uint32_t i = 0; i < RUN_CHUNKS; i++)
                take_chunk(&sums, v, &at, matrix->levels);
            widen_partials(&sums, v);
        }
        ROLLED for (; chunks; chunks--) {
            take_chunk(&sums, v, &at, matrix->levels);
            widen_partials(&sums, v);
        }
        UNROLLED for (int r = 0; r < STRIP; r++) {
            const row_floats scales = load_small_scales(at.data + (strip + r) * sizeof(row_halves));
            UNROLLED for (int vector = 0; vector < v.vectors; vector++) {
                const int32_t sum = block_sums[vector * (stride / PIQ_BLOCK)];
                add_scaled(&totals[vector][r], sums.dots[vector][r] * 2 - offset * sum, scales);
            }
        }
        at.data += PIQ_SCALES_BYTES;
    }
}

INLINE void store_rows(const piq_product *product, const row_doubles *total, uint32_t row,
                       uint32_t vector) {
    const uint32_t rows = product->matrix->rows;
    float *output = product->outputs + vector * product->output_stride;
    const part_floats low = DOUBLES_TO_FLOATS(total->parts[0] * 0x1p111);
    const part_floats high = DOUBLES_TO_FLOATS(total->parts[ROW_PARTS - 1] * 0x1p111);
    row_floats y = JOIN(low, high) * product->inputs->steps[vector] * product->matrix->power;
    row_floats other;
    if (row >= rows) return;
    if (product->bias) {
        piq_copy(&other, product->bias + row, sizeof other);
        y += other;
    }
    if (rows - row >= ROW_LANES) {
        if (product->adds) {
            piq_copy(&other, output + row, sizeof other);
            y += other;
        }
        piq_copy(output + row, &y, sizeof y);
        return;
    }
    float lanes[ROW_LANES];
    piq_copy(lanes, &y, sizeof y);
    ROLLED for (uint32_t i = row; i < rows; i++)
        output[i] = product->adds ? output[i] + lanes[i - row] : lanes[i - row];
}

INLINE void multiply_group(variant v, const piq_product *product, const uint8_t *data,
                           uint32_t group, uint32_t first_vector) {
    ROLLED for (uint32_t strip = 0; strip < LINE_VECTORS; strip += STRIP) {
        row_doubles totals[BATCH][STRIP];
        UNROLLED for (int i = 0; i < v.vectors * STRIP * ROW_PARTS; i++)
            totals[i / ROW_PARTS / STRIP][i / ROW_PARTS % STRIP].parts[i % ROW_PARTS] =
                (part_doubles){0};
        sum_strip(totals, v, product, data, strip, first_vector);
        UNROLLED for (int i = 0; i < v.vectors * STRIP; i++) {
            const uint32_t row = group * PIQ_GROUP_ROWS + (strip + i % STRIP) * ROW_LANES;
            store_rows(product, &totals[i / STRIP][i % STRIP], row, first_vector + i / STRIP);
        }
    }
}

INLINE void multiply_as(int bits, bool has_levels, const piq_product *product, const uint8_t *data,
                        uint32_t first, uint32_t count) {
    const size_t group_bytes = piq_group_bytes(product->matrix);
    for (uint32_t group = first; group < first + count; group++, data += group_bytes) {
        uint32_t vector = 0;
        for (; vector + BATCH <= product->vectors; vector += BATCH)
            multiply_group((variant){bits, has_levels, BATCH}, product, data, group, vector);
        for (; vector < product->vectors; vector++)
            multiply_group((variant){bits, has_levels, 1}, product, data, group, vector);
    }
}

KERNEL void multiply(const piq_product *product, const uint8_t *data, uint32_t first,
                     uint32_t count, void *scratch) {
    const uint32_t bits = product->matrix->bits;
    (void)scratch;
    if (product->matrix->has_levels) {
        if (bits == 3) multiply_as(3, true, product, data, first, count);
        else multiply_as(4, true, product, data, first, count);
    } else if (bits == 2) multiply_as(2, false, product, data, first, count);
    else if (bits == 3) multiply_as(3, false, product, data, first, count);
    else if (bits == 4) multiply_as(4, false, product, data, first, count);
    else if (bits == 6) multiply_as(6, false, product, data, first, count);
    else multiply_as(8, false, product, data, first, count);
}
