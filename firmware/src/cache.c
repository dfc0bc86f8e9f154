/* The key-value cache, in the layout that kernels.h gives. */
#include "session.h"

static const piq_coded_format coded_formats[] = PIQ_CODED_FORMATS;

static const piq_coded_format *coded_format(piq_cache cache) {
    return cache > PIQ_CACHE_INT8 ? &coded_formats[cache - PIQ_CACHE_INT8 - 1] : NULL;
}

bool piq_runs_cache(const piq_kernel_set *kernels, piq_cache cache) {
    const size_t coded = kernels->attend_coded ? PIQ_LENGTH(coded_formats) : 0;
    return (size_t)cache <= PIQ_CACHE_INT8 + coded;
}

static size_t centres_bytes(uint32_t width) {
    return sizeof(piq_centres) + 2 * sizeof(float) * width;
}

static size_t coded_vector_bytes(const piq_coded_format *format, uint32_t width) {
    return piq_round_up(width, PIQ_TILE) / 8 * format->bits;
}

uint64_t piq_head_cache_bytes(const piq_header *header, const piq_options *options) {
    const uint64_t capacity = piq_round_up(options->context, PIQ_TILE);
    const piq_coded_format *format = coded_format(options->cache);
    if (format)
        return centres_bytes(header->head_width) +
               2 * capacity * (sizeof(uint16_t) + coded_vector_bytes(format, header->head_width));
    const uint64_t values = header->head_width + piq_round_up(header->head_width, PIQ_TILE);
    const uint64_t position =
        options->cache == PIQ_CACHE_INT8 ? values + 2 * sizeof(float) : values * sizeof(float);
    return position * capacity;
}

piq_head_cache piq_head_cache_of(const piq_session *session, uint32_t layer, uint32_t kv_head) {
    const piq_header *header = piq_header_of(&session->model);
    uint8_t *start =
        session->cache + (layer * header->kv_heads + kv_head) * session->head_cache_bytes;
    piq_head_cache cache = {.width = header->head_width,
                            .capacity = piq_round_up(session->options.context, PIQ_TILE),
                            .format = coded_format(session->options.cache)};
    if (cache.format) {
        cache.centres = (piq_centres *)(void *)start;
        cache.short_steps = (uint16_t *)(void *)(start + centres_bytes(cache.width));
        cache.keys = cache.short_steps + 2 * (size_t)cache.capacity;
        cache.values =
            (uint8_t *)cache.keys + cache.capacity * coded_vector_bytes(cache.format, cache.width);
        return cache;
    }
    size_t value_bytes = sizeof(float);
    if (session->options.cache == PIQ_CACHE_INT8) {
        cache.key_steps = (float *)(void *)start;
        cache.value_steps = cache.key_steps + cache.capacity;
        start = (uint8_t *)(cache.value_steps + cache.capacity);
        value_bytes = 1;
    }
    cache.keys = start;
    cache.values = start + value_bytes * cache.width * cache.capacity;
    return cache;
}

static size_t key_place(const piq_head_cache *cache, size_t position, size_t channel) {
    return (position / PIQ_TILE * cache->width + channel) * PIQ_TILE + position % PIQ_TILE;
}

static size_t value_place(const piq_head_cache *cache, size_t position, size_t channel) {
    return (channel / PIQ_TILE * cache->capacity + position) * PIQ_TILE + channel % PIQ_TILE;
}

void piq_remember(const piq_session *session, const piq_head_cache *cache, uint32_t position,
                  float *key, float *value, uint32_t thread) {
    const uint32_t width = cache->width;
    if (cache->format) {
        session->kernels->hadamard(key, width);
        session->kernels->hadamard(value, width);
        session->kernels->remember_coded(cache, position, key, value,
                                         (uint32_t *)(void *)piq_scratch(session, thread));
        return;
    }
    if (!cache->key_steps) {
        for (uint32_t c = 0; c < width; c++)
            ((float *)cache->keys)[key_place(cache, position, c)] = key[c];
        for (uint32_t c = 0; c < width; c++)
            ((float *)cache->values)[value_place(cache, position, c)] = value[c];
        return;
    }
    int8_t *codes = (int8_t *)piq_scratch(session, thread);
    int32_t *unused_sums = (int32_t *)(void *)(codes + piq_round_up(width, PIQ_CHUNK_COLUMNS));
    cache->key_steps[position] = session->kernels->round(codes, unused_sums, key, width);
    for (uint32_t c = 0; c < width; c++)
        ((int8_t *)cache->keys)[key_place(cache, position, c)] = codes[c];
    cache->value_steps[position] = session->kernels->round(codes, unused_sums, value, width);
    for (uint32_t c = 0; c < width; c++)
        ((int8_t *)cache->values)[value_place(cache, position, c)] = codes[c];
}
