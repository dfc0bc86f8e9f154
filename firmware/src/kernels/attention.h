/* Attention. Scores and outputs are the same loop: rows of 16, each times a factor, in order. */

#define TILE_VECTORS (PIQ_TILE / FLOAT_LANES)

typedef enum { FLOAT_ROWS, STEP_BY_LANE, STEP_BY_ROW } row_kind;

typedef struct {
    const void *rows;
    const float *steps;
    uint32_t count;
    const float *const *factors;
} chain_job;

#ifdef CHAIN_IN_PASSES
#include "rv32_attention.h"
#else
INLINE floats chain_row(const chain_job *job, row_kind kind, uint32_t row, uint32_t vector) {
    const size_t at = (size_t)row * PIQ_TILE + vector * FLOAT_LANES;
    if (kind == FLOAT_ROWS) return load((const float *)job->rows + at, FLOAT_LANES);
    const floats codes = CONVERT(from_bytes((const int8_t *)job->rows + at), floats);
    return codes * (kind == STEP_BY_ROW ? all(job->steps[row])
                                        : load(job->steps + vector * FLOAT_LANES, FLOAT_LANES));
}

INLINE void chain_as(float results[PIQ_QUERIES][PIQ_TILE], const chain_job *job, row_kind kind,
                     int queries) {
    floats sums[PIQ_QUERIES][TILE_VECTORS] = {0};
    for (uint32_t row = 0; row < job->count; row++) {
        UNROLLED for (uint32_t v = 0; v < TILE_VECTORS; v++) {
            const floats values = chain_row(job, kind, row, v);
            UNROLLED for (int q = 0; q < queries; q++)
                sums[q][v] += values * job->factors[q][row];
        }
    }
    UNROLLED for (int q = 0; q < queries; q++) {
        UNROLLED for (uint32_t v = 0; v < TILE_VECTORS; v++)
            store(&results[q][v * FLOAT_LANES], FLOAT_LANES, sums[q][v]);
    }
}
#endif

INLINE void chain_for(float results[PIQ_QUERIES][PIQ_TILE], const chain_job *job, row_kind kind,
                      uint32_t queries) {
    if (queries == 1) chain_as(results, job, kind, 1);
    else if (queries == 2) chain_as(results, job, kind, 2);
    else if (queries == 3) chain_as(results, job, kind, 3);
    else chain_as(results, job, kind, 4);
}

KERNEL void chain(float results[PIQ_QUERIES][PIQ_TILE], const chain_job *job, row_kind kind,
                  uint32_t queries) {
    if (!job->steps) chain_for(results, job, FLOAT_ROWS, queries);
    else if (kind == STEP_BY_LANE) chain_for(results, job, STEP_BY_LANE, queries);
    else chain_for(results, job, STEP_BY_ROW, queries);
}

INLINE void write_outputs(const piq_attention *attention, uint32_t start,
                          float results[PIQ_QUERIES][PIQ_TILE], const float *sums) {
    const uint32_t queries = attention->count;
    const uint32_t channels = piq_min(PIQ_TILE, attention->cache.width - start);
    for (uint32_t q = 0; q < queries; q++)
        EACH_VECTOR(i, channels)
            store(attention->outputs[q] + start + i, channels - i,
                  load(results[q] + i, FLOAT_LANES) / sums[q]);
}

KERNEL void attend(const piq_attention *attention) {
    const piq_head_cache *cache = &attention->cache;
    const uint32_t queries = attention->count, seen = attention->positions[queries - 1];
    const size_t value_bytes = cache->key_steps ? 1 : sizeof(float);
    float results[PIQ_QUERIES][PIQ_TILE], sums[PIQ_QUERIES], *scores[PIQ_QUERIES] = {0};
    for (uint32_t q = 0; q < queries; q++)
        scores[q] = attention->scratch + (size_t)q * cache->capacity;

    for (uint32_t start = 0; start < seen; start += PIQ_TILE) {
        const chain_job job = {(const uint8_t *)cache->keys + start * value_bytes * cache->width,
                               cache->key_steps ? cache->key_steps + start : NULL, cache->width,
                               attention->queries};
        chain(results, &job, STEP_BY_LANE, queries);
        for (uint32_t q = 0; q < queries; q++)
            piq_copy(scores[q] + start, results[q], sizeof results[q]);
    }
    for (uint32_t q = 0; q < queries; q++) {
        sums[q] = shares(scores[q], attention->positions[q], 1);
        for (uint32_t masked = attention->positions[q]; masked < seen; masked++)
            scores[q][masked] = 0;
    }
    for (uint32_t start = 0; start < cache->width; start += PIQ_TILE) {
        const chain_job job = {(const uint8_t *)cache->values +
                                   start * value_bytes * cache->capacity,
                               cache->value_steps, seen, (const float *const *)scores};
        chain(results, &job, STEP_BY_ROW, queries);
        write_outputs(attention, start, results, sums);
    }
}
