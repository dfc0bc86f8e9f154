/* The forward pass of docs/arithmetic.md, for a batch of tokens. */
#include "session.h"

typedef struct {
    piq_session *session;
    const piq_header *header;
    uint32_t tokens, position, layer;
    const piq_tensor *tensors; /* the layer's */
} batch;

/* An input of each token on its way to a matrix. */
typedef struct {
    const batch *batch;
    float *vectors;
    size_t stride;
    const piq_tensor *norm, *matrix;
    bool activates;
} inputs;

static float *projected(const batch *b, uint32_t token) {
    return b->session->projected + (size_t)token * b->session->projected_stride;
}

static float polynomial(const float *coefficients, size_t count, float x) {
    float result = coefficients[--count];
    while (count) result = result * x + coefficients[--count];
    return result;
}

static void find_turns(float *turns, const uint32_t *steps, uint32_t half, uint32_t position) {
    static const float cosines[] = PIQ_COSINE_COEFFICIENTS, sines[] = PIQ_SINE_COEFFICIENTS;
    for (uint32_t i = 0; i < half; i++) {
        const uint32_t phase = position * steps[i], quarter = (phase + (1u << 29)) >> 30;
        const float angle = (float)(int32_t)(phase - (quarter << 30)) * PIQ_RADIANS_PER_PHASE;
        const float c = polynomial(cosines, PIQ_LENGTH(cosines), angle * angle);
        const float s = angle * polynomial(sines, PIQ_LENGTH(sines), angle * angle);
        const float around[] = {c, -s, -c, s};
        turns[i] = around[quarter];
        turns[half + i] = around[(quarter + 3) % 4];
    }
}

/* Each page of the embedding is taken once, for all the tokens that it holds. */
static piq_status look_up_tokens(const batch *b, const uint32_t *tokens) {
    const piq_model *model = &b->session->model;
    const piq_tensor *table = &piq_tensors(model)[PIQ_MODEL_EMBEDDING];
    for (uint32_t i = 0; i < b->tokens; i++) {
        const uint32_t index = tokens[i] / table->page_rows;
        const uint8_t *page;
        uint32_t other = 0;
        while (tokens[other] / table->page_rows != index) other++;
        if (other < i) continue;
        PIQ_TRY(piq_take_page(model, table->data + index, &page));
        for (; other < b->tokens; other++) {
            if (tokens[other] / table->page_rows != index) continue;
            const uint32_t row = tokens[other] % table->page_rows;
            b->session->kernels->look_up(b->session->state + (size_t)other * table->columns, table,
                                         page + (size_t)(row / PIQ_GROUP_ROWS) *
                                                    piq_group_bytes(table),
                                         row % PIQ_GROUP_ROWS);
        }
        PIQ_TRY(piq_yield_now(b->session));
    }
    return PIQ_OK;
}

static piq_status embed(const batch *b, const uint32_t *tokens) {
    const piq_model *model = &b->session->model;
    const piq_kernel_set *kernels = b->session->kernels;
    const piq_tensor *table = &piq_tensors(model)[PIQ_MODEL_EMBEDDING];
    const piq_tensor *positions = &piq_tensors(model)[PIQ_MODEL_POSITIONS];
    const uint32_t width = b->header->width, head_width = b->header->head_width;
    const uint8_t *page = NULL;
    PIQ_TRY(look_up_tokens(b, tokens));
    for (uint32_t index = 0, position = b->position; index < b->tokens; index++, position++) {
        float *x = b->session->state + (size_t)index * width;
        if (table->hadamard) kernels->hadamard(x, width);
        if (table->gain) kernels->times(x, x, piq_line(model, table->gain), width);
        if (positions->bits) {
            const size_t row = position % positions->page_rows;
            if (!page || !row)
                PIQ_TRY(
                    piq_take_page(model, positions->data + position / positions->page_rows, &page));
            kernels->add(x, (const float *)(const void *)page + row * width, width);
        }
        if (b->header->rotary)
            find_turns(b->session->turns + (size_t)index * head_width,
                       piq_line(model, b->header->rotary), head_width / 2, position);
    }
    return PIQ_OK;
}

static void round_input(void *job, uint32_t token, uint32_t thread) {
    const inputs *in = job;
    const batch *b = in->batch;
    float *x = in->vectors + token * in->stride;
    if (in->activates) {
        const float *up = b->tensors[PIQ_LAYER_GATE].bits ? x + b->header->hidden : NULL;
        b->session->kernels->activate(b->header->activation, x, up, b->header->hidden);
    }
    piq_round_input(b->session, token, x, in->norm, in->matrix, thread);
}

/* Adjacent matrices times each token's input. */
static piq_status project(inputs in, uint32_t tokens, uint32_t matrices, piq_product product) {
    piq_share(in.batch->session, round_input, &in, tokens);
    product.vectors = tokens;
    return piq_multiply_rounded(in.batch->session, in.matrix, matrices, product);
}

static void finish_head(const batch *b, float *x, uint32_t token, const piq_tensor *norm,
                        float factor) {
    const piq_model *model = &b->session->model;
    const uint32_t width = b->header->head_width;
    if (norm->bits)
        b->session->kernels->normalize(x, x, width, piq_line(model, norm->data),
                                       piq_line(model, norm->bias), b->header->norm_epsilon,
                                       b->header->centred_norms);
    b->session->kernels->rotate(
        x, width, b->header->rotary ? b->session->turns + (size_t)token * width : NULL, factor);
}

/* Readies one key head's queries, and stores its keys and values. */
static void remember_head(void *job, uint32_t kv_head, uint32_t thread) {
    const batch *b = job;
    const piq_header *header = b->header;
    const uint32_t width = header->head_width, group = header->heads / header->kv_heads;
    const piq_head_cache cache = piq_head_cache_of(b->session, b->layer, kv_head);
    const float query_factor = 1 / __builtin_sqrtf((float)width);
    for (uint32_t token = 0; token < b->tokens; token++) {
        float *queries = projected(b, token), *key = queries + (header->heads + kv_head) * width;
        for (uint32_t head = kv_head * group; head < (kv_head + 1) * group; head++) {
            finish_head(b, queries + head * width, token, &b->tensors[PIQ_LAYER_QUERY_NORM],
                        query_factor);
            if (cache.format) b->session->kernels->hadamard(queries + head * width, width);
        }
        finish_head(b, key, token, &b->tensors[PIQ_LAYER_KEY_NORM], 1);
        piq_remember(b->session, &cache, b->position + token, key, key + header->kv_heads * width,
                     thread);
    }
}

static uint32_t attention_tasks_per_head(const batch *b) {
    return piq_ceil_div(b->tokens * (b->header->heads / b->header->kv_heads), PIQ_QUERIES);
}

static void attend(void *job, uint32_t index, uint32_t thread) {
    const batch *b = job;
    const uint32_t width = b->header->head_width, group = b->header->heads / b->header->kv_heads;
    const uint32_t kv_head = index / attention_tasks_per_head(b);
    const uint32_t first = index % attention_tasks_per_head(b) * PIQ_QUERIES;
    piq_attention attention = {
        .cache = piq_head_cache_of(b->session, b->layer, kv_head),
        .count = piq_min(PIQ_QUERIES, b->tokens * group - first),
        .scratch = piq_scratch(b->session, thread),
    };
    for (uint32_t q = 0; q < attention.count; q++) {
        const uint32_t token = (first + q) / group, head = kv_head * group + (first + q) % group;
        attention.queries[q] = projected(b, token) + head * width;
        attention.outputs[q] =
            b->session->mixed + ((size_t)token * b->header->heads + head) * width;
        attention.positions[q] = b->position + token + 1;
    }
    const piq_kernel_set *kernels = b->session->kernels;
    if (!attention.cache.format) {
        kernels->attend(&attention);
        return;
    }
    kernels->attend_coded(&attention);
    for (uint32_t q = 0; q < attention.count; q++) kernels->hadamard(attention.outputs[q], width);
}

static void remember_and_attend(void *job, uint32_t kv_head, uint32_t thread) {
    remember_head(job, kv_head, thread);
    attend(job, kv_head, thread);
}

static piq_status run_layer(batch *b) {
    piq_session *s = b->session;
    const piq_tensor *t = b->tensors = piq_layer(&s->model, b->layer);
    const uint32_t width = b->header->width, kv_heads = b->header->kv_heads;
    const piq_product to_projected = {.outputs = s->projected,
                                      .output_stride = s->projected_stride};
    const piq_product onto_state = {.outputs = s->state, .output_stride = width, .adds = true};
    const bool fused = t[PIQ_LAYER_QKV].bits, gated = t[PIQ_LAYER_GATE].bits;

    inputs in = {b,
                 s->state,
                 width,
                 &t[PIQ_LAYER_ATTENTION_NORM],
                 &t[fused ? PIQ_LAYER_QKV : PIQ_LAYER_QUERY],
                 false};
    PIQ_TRY(project(in, b->tokens, fused ? 1 : 3, to_projected));
    if (attention_tasks_per_head(b) == 1) {
        piq_share(s, remember_and_attend, b, kv_heads);
    } else {
        piq_share(s, remember_head, b, kv_heads);
        piq_share(s, attend, b, kv_heads * attention_tasks_per_head(b));
    }
    in = (inputs){b,
                  s->mixed,
                  b->header->heads * b->header->head_width,
                  &t[PIQ_LAYER_ATTENTION_SUB_NORM],
                  &t[PIQ_LAYER_ATTENTION_OUTPUT],
                  false};
    PIQ_TRY(project(in, b->tokens, 1, onto_state));

    in = (inputs){b,
                  s->state,
                  width,
                  &t[PIQ_LAYER_FEED_FORWARD_NORM],
                  &t[gated ? PIQ_LAYER_GATE : PIQ_LAYER_UP],
                  false};
    PIQ_TRY(project(in, b->tokens, gated ? 2 : 1, to_projected));
    in = (inputs){b,
                  s->projected,
                  s->projected_stride,
                  &t[PIQ_LAYER_FEED_FORWARD_SUB_NORM],
                  &t[PIQ_LAYER_DOWN],
                  true};
    return project(in, b->tokens, 1, onto_state);
}

/* The logits of the batch's last `outputs` tokens. */
static piq_status run_head(const batch *b, float *logits, uint32_t outputs) {
    const piq_tensor *tensors = piq_tensors(&b->session->model);
    const size_t width = b->header->width, vocabulary = b->header->vocabulary;
    const inputs in = {b,
                       b->session->state + (b->tokens - outputs) * width,
                       width,
                       &tensors[PIQ_MODEL_FINAL_NORM],
                       &tensors[PIQ_MODEL_HEAD],
                       false};
    PIQ_TRY(project(in, outputs, 1, (piq_product){.outputs = logits, .output_stride = vocabulary}));
    for (uint32_t i = 0; i < outputs; i++)
        if (!b->session->kernels->finite(logits + i * vocabulary, b->header->vocabulary))
            return PIQ_ERROR_NOT_FINITE;
    return PIQ_OK;
}

static piq_status run_products(batch *b, float *logits, uint32_t outputs) {
    for (b->layer = 0; b->layer < b->header->layers; b->layer++) PIQ_TRY(run_layer(b));
    return outputs ? run_head(b, logits, outputs) : PIQ_OK;
}

/* One pass over the pages. The head's come last, and are read only for `outputs`. */
static piq_status run_batch(batch *b, const uint32_t *tokens, float *logits, uint32_t outputs) {
    const piq_model *model = &b->session->model;
    PIQ_TRY(embed(b, tokens));
    piq_read_ahead_to(model, outputs ? model->pages : piq_tensors(model)[PIQ_MODEL_HEAD].data);
    const piq_status status = run_products(b, logits, outputs);
    piq_read_ahead_to(model, 0);
    return status;
}

piq_status piq_feed(piq_session *session, const uint32_t *tokens, size_t count, float *logits,
                    size_t outputs) {
    if (!session || (count && !tokens) || (outputs && !logits) || outputs > count)
        return PIQ_ERROR_ARGUMENT;
    if (count > session->options.context - session->position) return PIQ_ERROR_CONTEXT;
    for (size_t i = 0; i < count; i++)
        if (tokens[i] >= session->model.vocabulary) return PIQ_ERROR_TOKEN;

    batch b = {.session = session,
               .header = piq_header_of(&session->model),
               .position = session->position};
    for (uint32_t left = (uint32_t)count; left; tokens += b.tokens, b.position += b.tokens) {
        b.tokens = piq_min(left, session->options.batch);
        left -= b.tokens;
        const uint32_t own = outputs > left ? piq_min(b.tokens, (uint32_t)outputs - left) : 0;
        float *place = own ? logits + (outputs - left - own) * b.header->vocabulary : NULL;
        PIQ_TRY(run_batch(&b, tokens, place, own));
    }
    session->position = b.position;
    return PIQ_OK;
}
