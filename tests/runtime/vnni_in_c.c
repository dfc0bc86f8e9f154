/* The VNNI kernels, in the place of the AVX2 ones, with the instructions that AVX2 lacks in C. */
#include <immintrin.h>
#include <stdint.h>

#define SET piq_avx2
#define NAME "vnni-in-c"
#define TARGET __attribute__((target("avx2")))
#define ROW_LANES TESTED_LANES

static void add_products(int32_t *sums, const uint8_t *left, const int8_t *right) {
    for (int n = 0; n < 4 * ROW_LANES; n++) sums[n / 4] += left[n] * right[n];
}

#define DPBUSD(sums, a, b)                                              \
    __extension__({                                                     \
        words left = (a), right = (b);                                  \
        row_ints added = (sums);                                        \
        add_products((int32_t *)&added, (void *)&left, (void *)&right); \
        added;                                                          \
    })

#define _mm512_broadcast_i32x4(table) (table)
#define _mm512_shuffle_epi8(table, codes)                        \
    __extension__({                                              \
        words found = (words)(codes);                            \
        uint8_t *each = (uint8_t *)&found;                       \
        for (int n = 0; n < 4 * ROW_LANES; n++)                  \
            each[n] = ((const uint8_t *)&(table))[each[n] & 15]; \
        found;                                                   \
    })

#include "vnni.h"
