/* VNNI at either width. DPBUSD names its instruction, which adds four unsigned bytes times four
 * signed ones to each 32-bit lane. */
#include "x86.h"

#define STRIP (PIQ_GROUP_ROWS > ROW_LANES ? 2 : 1)
#define CHAINS 4
#define PARTIAL_LIMIT (1 << 20)
#define SIGNED_BIAS 128

typedef row_ints partial;

INLINE row_ints widen(partial sums) { return sums; }
INLINE partial dot_small(partial sums, words codes, quad inputs) {
    return DPBUSD(sums, codes, inputs);
}
INLINE partial dot_signed(partial sums, words levels, quad inputs) {
    return DPBUSD(sums, levels ^ 0x80808080u, inputs);
}

#include "kernel_set.h"
