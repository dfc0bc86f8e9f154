/* What the two NEON kernel sets share. */
#include <arm_neon.h>

#define ROW_LANES 4
#define FLOAT_LANES 4
#include "vectors.h"

#define STRIP 4
#define CHAINS 2
#define SIGNED_BIAS 0
#define dot_small dot_signed

typedef int8x16_t quad;

INLINE quad spread(const int8_t *activations) { return (quad)vdupq_n_u32(load_word(activations)); }
INLINE words to_levels(words codes, const int8_t *levels) {
    return (words)vqtbl1q_s8(vld1q_s8(levels), (uint8x16_t)codes);
}

INLINE bytes to_bytes(ints x) {
    const int16x4_t halves = vmovn_s32((int32x4_t)x);
    return (bytes)vget_lane_u32((uint32x2_t)vmovn_s16(vcombine_s16(halves, halves)), 0);
}

INLINE ints from_bytes(const int8_t *from) {
    return (ints)vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)vdup_n_u32(load_word(from)))));
}
