/* Laying a session out in its arena. */
#include "session.h"

enum {
    DEFAULT_CONTEXT = 512,
    DEFAULT_BATCH = 32,
    DEFAULT_LEAST_WEIGHTS = 1 << 15,
    DEFAULT_TABLE_BYTES = 192 << 10,
    MAX_BATCH = 4096,
    MAX_THREADS = 255
};
/* A prompt of this many bytes for each token of the context always has room to be encoded. */
enum { TEXT_BYTES_PER_TOKEN = 8 };

typedef struct {
    uint8_t *base; /* NULL while only measuring */
    uint64_t used;
} arena;

static void *take(arena *from, uint64_t count, size_t each) {
    uint8_t *start = from->base ? from->base + from->used : NULL;
    from->used += (count * each + PIQ_LINE_BYTES - 1) / PIQ_LINE_BYTES * PIQ_LINE_BYTES;
    return start;
}

static piq_status fill_defaults(piq_session *session, const piq_model *model,
                                const piq_options *given) {
    if (!model || !model->image) return PIQ_ERROR_ARGUMENT;
    *session = (piq_session){.model = *model};
    piq_options *options = &session->options;
    if (given) *options = *given;
    if (!options->context) options->context = piq_min(DEFAULT_CONTEXT, model->max_context);
    if (options->context > model->max_context || options->context > PIQ_MAX_CONTEXT)
        return PIQ_ERROR_CONTEXT;
    options->batch =
        piq_max(1, piq_min(options->batch ? options->batch : DEFAULT_BATCH, options->context));
    if (!options->threads.run || !options->threads.count) options->threads.count = 1;
    if (!options->threads.least_weights) options->threads.least_weights = DEFAULT_LEAST_WEIGHTS;
    if (!options->table_bytes) options->table_bytes = DEFAULT_TABLE_BYTES;
    if (options->batch > MAX_BATCH || options->threads.count > MAX_THREADS)
        return PIQ_ERROR_ARGUMENT;
    for (uint32_t i = 0; !options->accelerator.multiply && i < piq_header_of(model)->tensors; i++)
        if (piq_is_matrix(&piq_tensors(model)[i]) && !piq_tensors(model)[i].page_rows)
            return PIQ_ERROR_ACCELERATOR;
    const uint32_t fingerprint = options->accelerator.fingerprint;
    if (fingerprint && fingerprint != piq_header_of(model)->fingerprint)
        return PIQ_ERROR_OTHER_MODEL;
    session->kernels = piq_find_kernels(options->kernels);
    if (!session->kernels) return PIQ_ERROR_KERNELS;
    return piq_runs_cache(session->kernels, options->cache) ? PIQ_OK : PIQ_ERROR_ARGUMENT;
}

static uint32_t longest_row(const piq_model *model) {
    uint32_t longest = 0;
    for (uint32_t i = 0; i < piq_header_of(model)->tensors; i++)
        if (piq_is_matrix(&piq_tensors(model)[i]))
            longest = piq_max(longest, piq_tensors(model)[i].columns);
    return longest;
}

static uint64_t prepared_bytes(const piq_session *s) {
    uint64_t most = 0;
    for (uint32_t i = 0; s->kernels->prepare && i < piq_header_of(&s->model)->tensors; i++) {
        const piq_tensor *matrix = &piq_tensors(&s->model)[i];
        if (!piq_is_matrix(matrix) || s->options.accelerator.multiply) continue;
        const uint64_t own =
            s->kernels->prepared_bytes(matrix, s->options.batch, s->options.table_bytes);
        if (own > most) most = own;
    }
    return most;
}

/* `bulk` takes what is large, and what the products' inner loops never touch. */
static void lay_out(piq_session *s, arena *from, arena *bulk) {
    const piq_header *header = piq_header_of(&s->model);
    const uint64_t batch = s->options.batch;
    const uint32_t context = s->options.context;
    take(from, 1, sizeof *s);
    s->rounded.stride = piq_round_up(longest_row(&s->model), PIQ_BLOCK);
    s->rounded.codes = take(from, batch * s->rounded.stride, sizeof(int8_t));
    s->rounded.block_sums = take(from, batch * (s->rounded.stride / PIQ_BLOCK), sizeof(int32_t));
    s->rounded.steps = take(from, batch, sizeof(float));
    s->rounded.prepared = take(from, prepared_bytes(s), 1);
    s->rounded.table_bytes = s->options.table_bytes;
    s->scratch_stride = piq_max(s->rounded.stride, PIQ_QUERIES * piq_round_up(context, PIQ_TILE));
    s->scratch = take(from, (uint64_t)s->options.threads.count * s->scratch_stride, sizeof(float));
    if (!header->layers) return;

    const uint32_t projections = (header->heads + 2 * header->kv_heads) * header->head_width;
    s->projected_stride = piq_round_up(piq_max(projections, 2 * header->hidden), PIQ_TILE);
    s->state = take(bulk, batch * header->width, sizeof(float));
    s->projected = take(bulk, batch * s->projected_stride, sizeof(float));
    s->mixed = take(bulk, batch * header->heads * header->head_width, sizeof(float));
    s->turns = take(bulk, batch * header->head_width, sizeof(float));
    if (s->model.tokenizer) {
        const size_t encoding =
            piq_encode_scratch_bytes(&s->model, (size_t)context * TEXT_BYTES_PER_TOKEN);
        const size_t logits = header->vocabulary * sizeof(float);
        s->logits_bytes = encoding > logits ? encoding : logits;
        s->logits = take(bulk, s->logits_bytes, 1);
        s->prompt = take(bulk, context, sizeof(uint32_t));
    }
    const uint64_t each = piq_head_cache_bytes(header, &s->options);
    s->head_cache_bytes = (size_t)each;
    s->cache = take(bulk, each * header->layers * header->kv_heads, 1);
}

static piq_status measure(const piq_model *model, const piq_options *options, bool of_bulk,
                          size_t *bytes) {
    piq_session session;
    arena own = {NULL, PIQ_LINE_BYTES - 1}, bulk = own;
    if (!bytes) return PIQ_ERROR_ARGUMENT;
    PIQ_TRY(fill_defaults(&session, model, options));
    lay_out(&session, &own, of_bulk || session.options.bulk ? &bulk : &own);
    const uint64_t used = of_bulk ? bulk.used : own.used;
    *bytes = (size_t)used;
    return *bytes == used ? PIQ_OK : PIQ_ERROR_ARENA;
}

piq_status piq_arena_bytes(const piq_model *model, const piq_options *options, size_t *bytes) {
    return measure(model, options, false, bytes);
}

piq_status piq_bulk_bytes(const piq_model *model, const piq_options *options, size_t *bytes) {
    return measure(model, options, true, bytes);
}

/* Attention reads whole tiles, also their lanes that nothing has written yet. */
static arena cleared(void *memory, size_t bytes) {
    piq_fill(memory, 0, bytes);
    return (arena){(uint8_t *)memory + (0 - (uintptr_t)memory) % PIQ_LINE_BYTES, 0};
}

/* Whether this build and this thread round each operation and keep subnormals. */
static bool arithmetic_is_plain(void) {
    volatile float near_one = 1 + 0x1p-12f, least_normal = 0x1p-126f, subnormal = least_normal / 2;
    const float x = near_one;
    return x * x - 1 == 0x1p-11f && subnormal * 2 == least_normal;
}

piq_status piq_start(piq_session **session, const piq_model *model, const piq_options *options,
                     void *memory, size_t bytes) {
    size_t needed, bulk_needed = 0;
    const bool split = options && options->bulk;
    if (!session) return PIQ_ERROR_ARGUMENT;
    PIQ_TRY(piq_arena_bytes(model, options, &needed));
    if (split) PIQ_TRY(piq_bulk_bytes(model, options, &bulk_needed));
    if (!memory || bytes < needed || (split && options->bulk_bytes < bulk_needed))
        return PIQ_ERROR_ARENA;
    if (!arithmetic_is_plain()) return PIQ_ERROR_ARITHMETIC;
    arena own = cleared(memory, needed), bulk = split ? cleared(options->bulk, bulk_needed) : own;
    piq_session *started = (piq_session *)(void *)own.base;
    PIQ_TRY(fill_defaults(started, model, options));
    lay_out(started, &own, split ? &bulk : &own);
    *session = started;
    return PIQ_OK;
}

uint32_t piq_position(const piq_session *session) { return session->position; }

void piq_reset(piq_session *session) { session->position = session->generation.steps = 0; }

piq_status piq_rewind(piq_session *session, uint32_t position) {
    if (!session || position > session->position) return PIQ_ERROR_ARGUMENT;
    piq_reset(session);
    session->position = position;
    return PIQ_OK;
}

void piq_share(const piq_session *session, piq_task *task, void *job, uint32_t tasks) {
    const piq_threads *threads = &session->options.threads;
    if (threads->count > 1 && tasks > 1)
        threads->run(threads->user, threads->count, task, job, tasks);
    else
        for (uint32_t index = 0; index < tasks; index++) task(job, index, 0);
}
