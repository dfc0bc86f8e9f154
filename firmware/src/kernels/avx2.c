#include "kernels.h"
#ifdef PIQ_X86

#define SET piq_avx2
#define NAME "avx2"
#define TARGET __attribute__((target("avx2")))
#define ROW_LANES 8
#include "x86.h"

#define STRIP 2
#define CHAINS 2
/* A 16-bit sum takes two products at each dot. */
#define PARTIAL_LIMIT (INT16_MAX / (2 * 127))
#define SIGNED_BIAS 0

typedef __m256i partial;

INLINE row_ints widen(partial sums) {
    return (row_ints)_mm256_madd_epi16(sums, _mm256_set1_epi16(1));
}

INLINE partial dot_small(partial sums, words codes, quad inputs) {
    sums = _mm256_add_epi16(sums, _mm256_maddubs_epi16((__m256i)codes, (__m256i)inputs));
    /* Stops the compiler from adding as a tree, for which there are too few registers. */
    __asm__("" : "+x"(sums));
    return sums;
}

INLINE partial dot_signed(partial sums, words levels, quad inputs) {
    const __m256i signed_inputs = _mm256_sign_epi8((__m256i)inputs, (__m256i)levels);
    return dot_small(sums, (words)_mm256_abs_epi8((__m256i)levels), (quad)signed_inputs);
}

#include "kernel_set.h"
#endif
