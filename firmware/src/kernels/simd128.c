/* WebAssembly has no product of bytes, so a word's even and odd bytes are 16-bit lanes. */
#include "kernels.h"
#ifdef PIQ_WASM
#include <wasm_simd128.h>

#define SET piq_simd128
#define NAME "simd128"
#define TARGET
#define ROW_LANES 4
#define FLOAT_LANES 4
#include "vectors.h"

#define STRIP 4
#define CHAINS 2
#define PARTIAL_LIMIT (INT16_MAX / (2 * 127))
#define SIGNED_BIAS 0

typedef struct {
    v128_t even, odd;
} quad;
typedef v128_t partial;

INLINE quad split_signed(v128_t x) {
    return (quad){wasm_i16x8_shr(wasm_i16x8_shl(x, 8), 8), wasm_i16x8_shr(x, 8)};
}
INLINE quad spread(const int8_t *activations) {
    return split_signed(wasm_v128_load32_splat(activations));
}
INLINE row_ints widen(partial sums) { return (row_ints)wasm_i32x4_extadd_pairwise_i16x8(sums); }

INLINE partial add_products(partial sums, quad weights, quad inputs) {
    const v128_t even = wasm_i16x8_mul(weights.even, inputs.even),
                 odd = wasm_i16x8_mul(weights.odd, inputs.odd);
    return wasm_i16x8_add(sums, wasm_i16x8_add(even, odd));
}

INLINE partial dot_small(partial sums, words codes, quad inputs) {
    return add_products(
        sums, (quad){(v128_t)(codes & 0x00FF00FFu), (v128_t)(codes >> 8 & 0x00FF00FFu)}, inputs);
}

INLINE partial dot_signed(partial sums, words levels, quad inputs) {
    return add_products(sums, split_signed((v128_t)levels), inputs);
}
INLINE words to_levels(words codes, const int8_t *levels) {
    return (words)wasm_i8x16_swizzle(wasm_v128_load(levels), (v128_t)codes);
}
INLINE bytes to_bytes(ints x) { return CONVERT(x, bytes); }

INLINE ints from_bytes(const int8_t *from) {
    return (ints)wasm_i32x4_extend_low_i16x8(
        wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(from)));
}

#include "kernel_set.h"
#endif
