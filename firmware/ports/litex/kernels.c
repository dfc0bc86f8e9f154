/* The core's only set of kernels. It leaves all products to the accelerator.
 *
 * The core has no vectors, but its float unit overlaps operations that do not depend on each other.
 * Lanes make the compiler put those side by side. */
#include "scalar.h"

#define TARGET
#ifdef __riscv_zfinx
#define FLOAT_LANES 4
#else
#define FLOAT_LANES 1
#endif
#define ROW_LANES FLOAT_LANES
#include "../../src/kernels/vectors.h"

#if FLOAT_LANES > 1
INLINE bytes to_bytes(ints x) { return CONVERT(x, bytes); }
#endif

#include "../../src/kernels/floats.h"

/* A few columns of a tile, times the factors of one query or two. More would not fit the registers,
 * which floats share with everything else. */
INLINE void chain(floats sums[2], const float *tile, uint32_t rows, const float *const *factors,
                  bool two) {
    floats first = {0}, second = {0};
    const float *const own = factors[0], *const other = factors[two];
    for (uint32_t row = 0; row < rows; row++, tile += PIQ_TILE) {
        const floats values = load(tile, FLOAT_LANES);
        first += values * own[row];
        if (two) second += values * other[row];
    }
    sums[0] = first, sums[1] = second;
}

INLINE void attend_some(const piq_attention *attention, uint32_t first, bool two) {
    const piq_head_cache *cache = &attention->cache;
    const uint32_t seen = attention->positions[0], width = cache->width;
    float *const scores[2] = {attention->scratch, attention->scratch + cache->capacity};
    floats sums[2];
    float totals[2];
    EACH_VECTOR(t, seen) {
        const float *keys = (const float *)cache->keys + t / PIQ_TILE * PIQ_TILE * width;
        chain(sums, keys + t % PIQ_TILE, width, attention->queries + first, two);
        for (int q = 0; q <= two; q++) store(scores[q] + t, FLOAT_LANES, sums[q]);
    }
    for (int q = 0; q <= two; q++) totals[q] = shares(scores[q], seen, 1);
    EACH_VECTOR(c, width) {
        const float *values =
            (const float *)cache->values + c / PIQ_TILE * PIQ_TILE * cache->capacity;
        chain(sums, values + c % PIQ_TILE, seen, (const float *const *)scores, two);
        for (int q = 0; q <= two; q++)
            store(attention->outputs[first + q] + c, width - c, sums[q] / totals[q]);
    }
}

/* For a float32 cache and a batch of one. It skips the padding of a narrow head. */
KERNEL void attend(const piq_attention *attention) {
    for (uint32_t first = 0; first < attention->count; first += 2) {
        if (first + 1 < attention->count) attend_some(attention, first, true);
        else attend_some(attention, first, false);
    }
}

static const piq_kernel_set kernels = {
    .name = "vexriscv",
    .look_up = scalar_look_up,
    .attend = attend,
    .normalize = normalize,
    .times = times,
    .add = add,
    .hadamard = scalar_hadamard,
    .round = scalar_round,
    .rotate = rotate,
    .activate = activate,
    .shares = shares,
    .finite = all_finite,
};

const piq_kernel_set *piq_find_kernels(const char *name) { return name ? NULL : &kernels; }
