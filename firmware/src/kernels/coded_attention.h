/* Attention on a coded cache. The steps apply outside the loop, which so sees only levels. */
#include "coded_cache.h"

typedef struct {
    const piq_coded_format *format;
    const uint8_t *squares;
    uint32_t count;
    const float *const *factors;
} coded_job;

#if FLOAT_LANES > 1
INLINE void unpack_square(int8_t *levels, const uint8_t *square, uint32_t bits,
                          const int8_t *table) {
    UNROLLED for (uint32_t i = 0; i < SQUARE; i += CODE_LANES) {
        const float_bits some = TO_LEVELS_IN_FLOAT_LANES(codes_at(square, bits, i), table);
        piq_copy(levels + i, &some, sizeof some);
    }
}

INLINE void coded_chain_as(float results[PIQ_QUERIES][PIQ_TILE], const coded_job *job,
                           int queries) {
    const uint8_t *square = job->squares;
    floats sums[PIQ_QUERIES][TILE_VECTORS] = {0};
    for (uint32_t start = 0; start < job->count; start += PIQ_TILE) {
        _Alignas(float_bits) int8_t levels[SQUARE];
        if (job->format->bits == 4) unpack_square(levels, square, 4, job->format->levels);
        else unpack_square(levels, square, 3, job->format->levels);
        square += square_bytes(job->format->bits);
        const size_t rows = piq_min(PIQ_TILE, job->count - start);
        ROLLED for (size_t row = 0; row < rows; row++) {
            UNROLLED for (uint32_t v = 0; v < TILE_VECTORS; v++) {
                const floats values =
                    CONVERT(from_bytes(levels + row * PIQ_TILE + v * FLOAT_LANES), floats);
                UNROLLED for (int q = 0; q < queries; q++)
                    sums[q][v] += values * job->factors[q][start + row];
            }
        }
    }
    UNROLLED for (int q = 0; q < queries; q++) {
        UNROLLED for (uint32_t v = 0; v < TILE_VECTORS; v++)
            store(&results[q][v * FLOAT_LANES], FLOAT_LANES, sums[q][v]);
    }
}
#else
/* One lane looks each level up as a float, and takes as much of a row as its registers hold. */
INLINE void coded_chain_as(float results[PIQ_QUERIES][PIQ_TILE], const coded_job *job,
                           int queries) {
    const uint32_t bits = job->format->bits, lanes = queries == 1 ? 16 : queries == 2 ? 8 : 4;
    const float *const table = job->format->float_levels;
    ROLLED for (uint32_t first = 0; first < PIQ_TILE; first += lanes) {
        float sums[PIQ_QUERIES][PIQ_TILE] = {0};
        const uint8_t *square = job->squares;
        ROLLED for (uint32_t row = 0; row < job->count; row++) {
            const uint32_t at = row % PIQ_TILE * PIQ_TILE + first;
            uint32_t codes[PIQ_TILE / 4];
            /* The words of a row share their shifts, so only the address moves. */
            if (bits == 4) UNROLLED
                for (uint32_t i = 0; i < lanes; i += 4) codes[i / 4] = codes_at(square + i, 4, at);
            else UNROLLED
                for (uint32_t i = 0; i < lanes; i += 4) codes[i / 4] = codes_at(square + i, 3, at);
            UNROLLED for (uint32_t i = 0; i < lanes; i++) {
                const float level = table[codes[i / 4] >> i % 4 * 8 & 15];
                UNROLLED for (int q = 0; q < queries; q++)
                    sums[q][i] += level * job->factors[q][row];
            }
            if (row % PIQ_TILE == PIQ_TILE - 1) square += square_bytes(bits);
        }
        UNROLLED for (int q = 0; q < queries; q++) {
            UNROLLED for (uint32_t i = 0; i < lanes; i++)
                results[q][first + i] = sums[q][i];
        }
    }
}
#endif

KERNEL void coded_chain(float results[PIQ_QUERIES][PIQ_TILE], const coded_job *job,
                        uint32_t queries) {
    if (queries == 1) coded_chain_as(results, job, 1);
    else if (queries == 2) coded_chain_as(results, job, 2);
    else if (queries == 3) coded_chain_as(results, job, 3);
    else coded_chain_as(results, job, 4);
}

KERNEL void attend_coded(const piq_attention *attention) {
    const piq_head_cache *cache = &attention->cache;
    const uint32_t queries = attention->count, seen = attention->positions[queries - 1];
    const uint16_t *key_steps = cache->short_steps, *value_steps = key_steps + cache->capacity;
    float results[PIQ_QUERIES][PIQ_TILE], sums[PIQ_QUERIES], offsets[PIQ_QUERIES] = {0};
    float *scores[PIQ_QUERIES] = {0};
    for (uint32_t q = 0; q < queries; q++)
        scores[q] = attention->scratch + (size_t)q * cache->capacity;

    coded_job job = {cache->format, NULL, cache->width, attention->queries};
    for (uint32_t start = 0; start < seen; start += PIQ_TILE) {
        job.squares = key_squares(cache, start);
        coded_chain(results, &job, queries);
        for (uint32_t q = 0; q < queries; q++) {
            UNROLLED EACH_VECTOR(t, PIQ_TILE)
                store(scores[q] + start + t, FLOAT_LANES,
                      load(results[q] + t, FLOAT_LANES) * load_steps(key_steps + start + t) +
                          offsets[q]);
            offsets[q] = lane_sum(scores[q] + start, PIQ_TILE, false) / PIQ_TILE;
        }
    }
    for (uint32_t q = 0; q < queries; q++) {
        float *own = scores[q];
        sums[q] = shares(own, attention->positions[q], 1);
        EACH_VECTOR(t, attention->positions[q])
            store(own + t, FLOAT_LANES, load(own + t, FLOAT_LANES) * load_steps(value_steps + t));
        for (uint32_t masked = attention->positions[q]; masked < seen; masked++) own[masked] = 0;
    }
    job = (coded_job){cache->format, cache->values, seen, (const float *const *)scores};
    for (uint32_t start = 0; start < cache->width; start += PIQ_TILE) {
        coded_chain(results, &job, queries);
        write_outputs(attention, start, results, sums);
        job.squares += cache->capacity / PIQ_TILE * square_bytes(cache->format->bits);
    }
}
