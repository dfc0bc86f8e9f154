#include "kernels.h"

#ifndef PIQ_ONLY_RV32
#define SET piq_scalar
#define NAME "scalar"
#define TARGET
#define ROW_LANES 1
#define FLOAT_LANES 1
#include "vectors.h"

#define STRIP 1
#define CHAINS 2
#define PARTIAL_LIMIT (1 << 20)
#define SIGNED_BIAS 0

typedef const int8_t *quad;
typedef int32_t partial;

INLINE quad spread(const int8_t *activations) { return activations; }
INLINE row_ints widen(partial sum) { return sum; }

INLINE partial dot_signed(partial sum, words levels, quad inputs) {
    UNROLLED for (int i = 0; i < 4; i++)
        sum += (int8_t)(levels >> 8 * i) * inputs[i];
    return sum;
}

#define dot_small dot_signed

INLINE words to_levels(words codes, const int8_t *levels) {
    words result = 0;
    UNROLLED for (int i = 0; i < 32; i += 8)
        result |= (words)(uint8_t)levels[codes >> i & 15] << i;
    return result;
}

#include "kernel_set.h"
#endif
