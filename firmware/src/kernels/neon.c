/* For cores without sdot, such as the Raspberry Pi 4's. */
#include "kernels.h"
#ifdef PIQ_ARM

#define SET piq_neon
#define NAME "neon"
#define TARGET
#include "arm.h"

#define PARTIAL_LIMIT (INT16_MAX / 127)

typedef struct {
    int16x8_t low, high;
} partial;

INLINE row_ints widen(partial sums) {
    return (row_ints)vpaddq_s32(vpaddlq_s16(sums.low), vpaddlq_s16(sums.high));
}

INLINE partial dot_signed(partial sums, words levels, quad inputs) {
    return (partial){vmlal_s8(sums.low, vget_low_s8((int8x16_t)levels), vget_low_s8(inputs)),
                     vmlal_high_s8(sums.high, (int8x16_t)levels, inputs)};
}

#include "kernel_set.h"
#endif
