/* Weight products: shared among threads, page by page, or left to an accelerator. */
#include "session.h"

/* Up to this many weights times vectors, each thread takes one share. Above it, shares let quick
 * threads take more. */
#define SHARE_WEIGHTS (1u << 21)

void piq_round_input(piq_session *session, uint32_t vector, const float *x, const piq_tensor *norm,
                     const piq_tensor *matrix, uint32_t thread) {
    const piq_model *model = &session->model;
    const piq_header *header = piq_header_of(model);
    const piq_kernel_set *kernels = session->kernels;
    const piq_rounded *rounded = &session->rounded;
    const uint32_t n = matrix->columns;
    float *scratch = piq_scratch(session, thread);
    if (norm && norm->bits) {
        kernels->normalize(scratch, x, n, piq_line(model, norm->data), piq_line(model, norm->bias),
                           header->norm_epsilon, header->centred_norms);
        x = scratch;
    }
    const size_t start = (size_t)vector * rounded->stride;
    const piq_accelerator *accelerator = &session->options.accelerator;
    if (accelerator->multiply && accelerator->round) {
        rounded->steps[vector] =
            accelerator->round(accelerator->user, x, piq_line(model, matrix->gain),
                               matrix->hadamard, n, rounded->codes + start);
        return;
    }
    if (matrix->gain) {
        kernels->times(scratch, x, piq_line(model, matrix->gain), n);
        x = scratch;
    }
    if (matrix->hadamard) {
        if (x != scratch) x = piq_copy(scratch, x, n * sizeof *x);
        kernels->hadamard(scratch, n);
    }
    rounded->steps[vector] =
        kernels->round(rounded->codes + start, rounded->block_sums + start / PIQ_BLOCK, x, n);
}

enum { MOST_PIECES = 3 };

/* Runs of strips that are in memory together. */
typedef struct {
    const piq_session *session;
    struct {
        piq_product product;
        const uint8_t *data;
        uint32_t first, count;
    } pieces[MOST_PIECES];
    uint32_t piece_count, strips, tasks;
} shared_product;

static void multiply_share(void *job, uint32_t index, uint32_t thread) {
    const shared_product *shared = job;
    const piq_kernel_set *kernels = shared->session->kernels;
    const uint32_t each = shared->strips / shared->tasks, longer = shared->strips % shared->tasks;
    uint32_t start = index * each + piq_min(index, longer), stop = start + each + (index < longer);
    for (uint32_t i = 0; i < shared->piece_count; i++) {
        const piq_product *product = &shared->pieces[i].product;
        const uint32_t count = shared->pieces[i].count;
        if (start < piq_min(stop, count)) {
            const size_t skipped = start >> kernels->strip_shift;
            kernels->multiply(product,
                              shared->pieces[i].data + skipped * piq_group_bytes(product->matrix),
                              shared->pieces[i].first + start, piq_min(stop, count) - start,
                              piq_scratch(shared->session, thread));
        }
        start -= piq_min(start, count);
        stop -= piq_min(stop, count);
    }
}

static piq_status run_pieces(const piq_session *session, shared_product *shared) {
    const piq_product *product = &shared->pieces[0].product;
    const uint32_t threads = session->options.threads.count;
    const uint32_t rows = shared->strips * PIQ_GROUP_ROWS >> session->kernels->strip_shift;
    const uint64_t work = (uint64_t)rows * product->matrix->columns * product->vectors;
    const uint32_t rounds = 1 + (uint32_t)(work / SHARE_WEIGHTS) / threads;
    const uint32_t wanted =
        threads == 1 ? 1
        : rounds > 1
            ? rounds * threads
            : piq_min(threads, 1 + (uint32_t)work / session->options.threads.least_weights / 2);
    shared->tasks = piq_min(wanted, shared->strips);
    piq_share(session, multiply_share, shared, shared->tasks);
    shared->piece_count = shared->strips = 0;
    return piq_yield_now(session);
}

typedef struct {
    const piq_kernel_set *kernels;
    const piq_product *product;
} preparation;

static void prepare_block(void *job, uint32_t index, uint32_t thread) {
    const preparation *p = job;
    (void)thread;
    p->kernels->prepare(p->product, index % p->product->vectors, index / p->product->vectors);
}

static bool same_format(const piq_tensor *a, const piq_tensor *b) {
    return a->bits == b->bits && a->offset == b->offset && a->has_levels == b->has_levels;
}

/* For the product's matrix, and those of its format that follow it before `end`. */
static void prepare(const piq_session *session, piq_product *product, const piq_tensor *end) {
    const piq_tensor *first = product->matrix;
    preparation job = {session->kernels, product};
    product->served_rows = 0;
    for (const piq_tensor *matrix = first; matrix < end && same_format(matrix, first); matrix++)
        product->served_rows += matrix->rows;
    piq_share(session, prepare_block, &job,
              product->vectors * piq_ceil_div(first->columns, PIQ_BLOCK));
}

/* One call for all the matrices, as each call costs the latency of a bus. */
static piq_status accelerate(const piq_session *session, const piq_tensor *matrices, uint32_t count,
                             const piq_product *product) {
    const piq_accelerator *accelerator = &session->options.accelerator;
    const uint32_t tensor = (uint32_t)(matrices - piq_tensors(&session->model));
    uint32_t rows = 0;
    for (uint32_t i = 0; i < count; i++) rows += matrices[i].rows;
    for (uint32_t vector = 0; vector < product->vectors; vector++) {
        const int8_t *codes = product->inputs->codes + (size_t)vector * product->inputs->stride;
        float *outputs = product->outputs + vector * product->output_stride;
        /* A matrix that adds to its outputs is as tall as the model is wide, so its sums fit. */
        float *const sums = product->adds ? piq_scratch(session, 0) : outputs, *y = sums;
        if (!accelerator->multiply(accelerator->user, tensor, rows, matrices->columns, codes, sums))
            return PIQ_ERROR_ACCELERATOR;
        for (const piq_tensor *matrix = matrices; matrix < matrices + count; y += matrix++->rows) {
            const float step = product->inputs->steps[vector], power = matrix->power;
            for (uint32_t row = 0; row < matrix->rows; row++) y[row] = y[row] * step * power;
            const float *bias = piq_line(&session->model, matrix->bias);
            if (bias) session->kernels->add(y, bias, matrix->rows);
        }
        if (product->adds) session->kernels->add(outputs, sums, rows);
    }
    return piq_yield_now(session);
}

piq_status piq_multiply_rounded(piq_session *session, const piq_tensor *matrices, uint32_t count,
                                piq_product product) {
    const piq_model *model = &session->model;
    shared_product shared = {.session = session};
    const uint32_t strip_shift = session->kernels->strip_shift;
    product.inputs = &session->rounded;
    if (session->options.accelerator.multiply)
        return accelerate(session, matrices, count, &product);
    for (const piq_tensor *matrix = matrices; matrix < matrices + count;
         product.outputs += matrix++->rows) {
        product.matrix = matrix;
        product.bias = piq_line(model, matrix->bias);
        if (session->kernels->prepare && (matrix == matrices || !same_format(matrix, matrix - 1))) {
            if (shared.piece_count) PIQ_TRY(run_pieces(session, &shared));
            prepare(session, &product, matrices + count);
        }
        const uint32_t pages = piq_page_count(matrix);
        for (uint32_t index = 0; index < pages; index++) {
            const uint32_t piece = shared.piece_count++;
            const uint32_t groups = piq_ceil_div(piq_rows_of_page(matrix, index), PIQ_GROUP_ROWS);
            shared.pieces[piece].product = product;
            shared.pieces[piece].first = index * (matrix->page_rows / PIQ_GROUP_ROWS)
                                         << strip_shift;
            shared.pieces[piece].count = groups << strip_shift;
            shared.strips += groups << strip_shift;
            PIQ_TRY(piq_take_page(model, matrix->data + index, &shared.pieces[piece].data));
            if (model->pager || pages > 1) PIQ_TRY(run_pieces(session, &shared));
        }
    }
    return shared.piece_count ? run_pieces(session, &shared) : PIQ_OK;
}

piq_status piq_multiply(piq_session *session, uint32_t tensor, const float *x, float *y) {
    if (!session || !x || !y || tensor >= piq_header_of(&session->model)->tensors)
        return PIQ_ERROR_ARGUMENT;
    const piq_tensor *matrix = &piq_tensors(&session->model)[tensor];
    if (!piq_is_matrix(matrix)) return PIQ_ERROR_ARGUMENT;
    piq_round_input(session, 0, x, NULL, matrix, 0);
    piq_read_ahead_to(&session->model, matrix->data + piq_page_count(matrix));
    const piq_status status =
        piq_multiply_rounded(session, matrix, 1, (piq_product){.vectors = 1, .outputs = y});
    piq_read_ahead_to(&session->model, 0);
    return status;
}
