#ifndef PIQ_SESSION_H
#define PIQ_SESSION_H

#include "kernels/kernels.h"

struct piq_session {
    piq_model model;
    piq_options options; /* with the defaults filled in */
    const piq_kernel_set *kernels;
    uint32_t position;

    /* For each token of a batch: */
    float *state;     /* [width] */
    float *projected; /* [projected_stride]: queries, keys and values; or gate and up */
    float *mixed;     /* [heads x head width] */
    float *turns;     /* [head width] */
    piq_rounded rounded;
    uint32_t projected_stride;

    /* For each thread: a vector on its way to rounding, or attention's scores. */
    float *scratch;
    uint32_t scratch_stride;

    uint8_t *cache;
    size_t head_cache_bytes;

    /* For piq_generate. The logits' room also serves the tokenizer. */
    uint32_t *prompt;
    float *logits;
    size_t logits_bytes;
    struct {
        piq_request request;
        uint32_t prompt_tokens, step, steps, token;
        bool starts_text;
    } generation;
};

/* Runs tasks on the session's threads, or here. */
void piq_share(const piq_session *session, piq_task *task, void *job, uint32_t tasks);

static inline piq_status piq_yield_now(const piq_session *session) {
    const piq_yield *yield = &session->options.yield;
    return !yield->call || yield->call(yield->user) ? PIQ_OK : PIQ_ERROR_STOPPED;
}

static inline float *piq_scratch(const piq_session *session, uint32_t thread) {
    return session->scratch + (size_t)thread * session->scratch_stride;
}

/* products.c: takes `x` through a norm, if the tensor has one, and a matrix's transform, and
 * rounds it into place `vector` of the session. */
void piq_round_input(piq_session *session, uint32_t vector, const float *x, const piq_tensor *norm,
                     const piq_tensor *matrix, uint32_t thread);

/* products.c: multiplies the rounded vectors by adjacent matrices, whose outputs lie end to end. */
piq_status piq_multiply_rounded(piq_session *session, const piq_tensor *matrices, uint32_t count,
                                piq_product product);

/* sampling.c */
bool piq_sampling_is_sound(const piq_sampling *sampling);

/* cache.c. Remembering may spoil the key and the value. */
bool piq_runs_cache(const piq_kernel_set *kernels, piq_cache cache);
uint64_t piq_head_cache_bytes(const piq_header *header, const piq_options *options);
piq_head_cache piq_head_cache_of(const piq_session *session, uint32_t layer, uint32_t kv_head);
void piq_remember(const piq_session *session, const piq_head_cache *cache, uint32_t position,
                  float *key, float *value, uint32_t thread);

#endif
