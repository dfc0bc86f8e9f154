/* Kernels for 32-bit cores with many registers and no vectors. Plain C, with no doubles. */
#include "kernels.h"

#ifdef PIQ_RV32
#define TARGET
#define ROW_LANES 1
#define FLOAT_LANES 1
#include "vectors.h"

#define CHAIN_IN_PASSES

/* These make a compiler compute a value as written; OPAQUE also keeps the order. It would otherwise
 * regroup long sums or load far ahead, and run out of registers. */
#define KEEP(value) __asm__("" : "+r"(value))
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))
#define OPAQUE_BOTH(a, b) __asm__ volatile("" : "+r"(a), "+r"(b))

#define APART KERNEL __attribute__((noinline))

#include "floats.h"

#include "attention.h"
#include "coded_attention.h"
#include "codes.h"
#include "rv32_floats.h"
#include "rv32_strips.h"

#include "rv32_pairs.h"
#include "rv32_plain.h"
#include "rv32_sums.h"
#include "rv32_tables.h"

/* With fewer rows, building a table costs more than it saves. */
#define LEAST_TABLE_ROWS 112u

static bool takes_pairs(const piq_tensor *matrix) {
    return !matrix->has_levels && matrix->bits < 8;
}

/* All of a row, or else the whole blocks that fit. */
static uint32_t chunks_that_fit(const piq_tensor *matrix, size_t table_bytes) {
    const size_t fit = matrix->bits == 2 ? table_bytes / sizeof(chunk_tables) : 0;
    return fit >= chunks_of(matrix) ? chunks_of(matrix) : (uint32_t)(fit - fit % PIQ_BLOCK_CHUNKS);
}

static uint32_t tabled_chunks(const piq_product *product) {
    const bool pays = product->vectors == 1 && product->served_rows >= LEAST_TABLE_ROWS;
    return pays ? chunks_that_fit(product->matrix, product->inputs->table_bytes) : 0;
}

/* Each vector has its pairs. A single one has tables after them, where the others' would be. */
static chunk_pairs *pairs_of(const piq_product *product, uint32_t vector) {
    return (chunk_pairs *)product->inputs->prepared + (size_t)vector * chunks_of(product->matrix);
}

static chunk_tables *tables_of(const piq_product *product) {
    return (chunk_tables *)(void *)pairs_of(product, 1);
}

KERNEL uint64_t prepared_bytes(const piq_tensor *matrix, uint32_t vectors, size_t table_bytes) {
    const uint64_t each = takes_pairs(matrix) ? chunks_of(matrix) * sizeof(chunk_pairs) : 0;
    const uint64_t single = each + chunks_that_fit(matrix, table_bytes) * sizeof(chunk_tables);
    return single > each * vectors ? single : each * vectors;
}

KERNEL void prepare(const piq_product *product, uint32_t vector, uint32_t block) {
    const piq_tensor *matrix = product->matrix;
    const uint32_t first = block * PIQ_BLOCK_CHUNKS;
    const uint32_t chunks = piq_min(PIQ_BLOCK_CHUNKS, chunks_of(matrix) - first);
    const int8_t *activations =
        product->inputs->codes + (size_t)vector * product->inputs->stride + block * PIQ_BLOCK;
    if (first < tabled_chunks(product))
        make_tables(tables_of(product) + first, activations, chunks, matrix);
    else if (takes_pairs(matrix))
        make_pairs(pairs_of(product, vector) + first, activations, chunks, matrix->bits);
}

INLINE void multiply_panel(const piq_product *product, const row_panel *panel, uint32_t vector) {
    const piq_tensor *matrix = product->matrix;
    const size_t start = (size_t)vector * product->inputs->stride;
    const int32_t *block_sums = product->inputs->block_sums + start / PIQ_BLOCK;
    const uint32_t tabled = tabled_chunks(product), done = tabled / PIQ_BLOCK_CHUNKS;
    if (tabled) dot_by_tables(panel, tables_of(product), tabled, block_sums, matrix->offset);
    for (uint32_t strip = 0; tabled < chunks_of(matrix) && strip < panel->strips; strip++) {
        block_dots *dots = panel->dots + strip * panel->blocks + done;
        const uint8_t *lines = panel->starts[strip] + done * whole_block_bytes(matrix->bits);
        if (takes_pairs(matrix))
            dot_by_pairs(dots, lines, matrix, pairs_of(product, vector) + tabled,
                         pairs_of(product, vector + 1), block_sums + done);
        else dot_plainly(dots, lines, matrix, product->inputs->codes + start, block_sums);
    }
    finish_panel(product, panel, vector);
}

KERNEL void multiply(const piq_product *product, const uint8_t *group, uint32_t first,
                     uint32_t count, void *scratch) {
    const piq_tensor *matrix = product->matrix;
    const uint32_t group_bytes = piq_group_bytes(matrix);
    const uint32_t end = piq_min((first + count) * STRIP_ROWS, matrix->rows);
    /* A small panel stays in the cache while a batch passes. */
    const uint32_t most = product->vectors == 1 ? PANEL_STRIPS : 2;
    row_panel panel;
    panel.blocks = (matrix->columns + PIQ_BLOCK - 1) / PIQ_BLOCK;
    panel.dots = scratch;
    for (uint32_t row = first * STRIP_ROWS; row < end;) {
        panel.first_row = row;
        for (panel.strips = 0; panel.strips < most && row < end; panel.strips++) {
            panel.starts[panel.strips] = group + row % PIQ_GROUP_ROWS * 4;
            row += STRIP_ROWS;
            if (row % PIQ_GROUP_ROWS == 0) group += group_bytes;
        }
        for (uint32_t vector = 0; vector < product->vectors; vector++)
            multiply_panel(product, &panel, vector);
    }
}

const piq_kernel_set piq_rv32 = {
    .name = "rv32",
    .prepare = prepare,
    .prepared_bytes = prepared_bytes,
    .strip_shift = STRIP_SHIFT,
    .multiply = multiply,
    .look_up = look_up,
    .attend = attend,
    .attend_coded = attend_coded,
    .remember_coded = remember_coded,
    .normalize = normalize,
    .times = times,
    .add = add,
    .hadamard = hadamard_by_eights,
    .round = round_unclamped,
    .rotate = rotate,
    .activate = activate,
    .shares = shares,
    .finite = all_finite_by_runs,
};
#endif
