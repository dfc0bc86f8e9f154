/* The key-value cache, in the layout that kernels.h gives. */
#include "session.h"

uint64_t piq_head_cache_bytes(const piq_header *header, const piq_options *options) {
    const uint64_t values = header->head_width + piq_round_up(header->head_width, PIQ_TILE);
    const uint64_t position =
        options->cache == PIQ_CACHE_INT8 ? values + 2 * sizeof(float) : values * sizeof(float);
    return position * piq_round_up(options->context, PIQ_TILE);
}

piq_head_cache piq_head_cache_of(const piq_session *session, uint32_t layer, uint32_t kv_head) {
    const piq_header *header = piq_header_of(&session->model);
    uint8_t *start =
        session->cache + (layer * header->kv_heads + kv_head) * session->head_cache_bytes;
    piq_head_cache cache = {.width = header->head_width,
                            .capacity = piq_round_up(session->options.context, PIQ_TILE)};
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
                  const float *key, const float *value, uint32_t thread) {
    const uint32_t width = cache->width;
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
