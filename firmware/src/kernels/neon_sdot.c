#include "kernels.h"
#ifdef PIQ_ARM

#define SET piq_neon_sdot
#define NAME "neon-sdot"
#if defined(__ARM_FEATURE_DOTPROD)
#define TARGET
#elif defined(__clang__)
#define TARGET __attribute__((target("dotprod")))
#else
#define TARGET __attribute__((target("arch=armv8.2-a+dotprod")))
#endif
#include "arm.h"

#define PARTIAL_LIMIT (1 << 20)

typedef int32x4_t partial;

INLINE row_ints widen(partial sums) { return (row_ints)sums; }
INLINE partial dot_signed(partial sums, words levels, quad inputs) {
    return vdotq_s32(sums, (int8x16_t)levels, inputs);
}

#include "kernel_set.h"
#endif
