/* What the x86 kernels share. Their floats all have eight lanes, as the specified sums do. */
#include <immintrin.h>

#define FLOAT_LANES 8
#include "vectors.h"

#if ROW_LANES == 8
#define HALVES_TO_INTS(x) _mm256_cvtepi16_epi32((__m128i)(x))
#define INTS_TO_DOUBLES(x) _mm256_cvtepi32_pd((__m128i)(x))
#define FLOATS_TO_DOUBLES(x) _mm256_cvtps_pd(x)
#define DOUBLES_TO_FLOATS(x) _mm256_cvtpd_ps(x)
#define PART(whole, type, part)                               \
    (type)((part) ? _mm256_extractf128_ps((__m256)(whole), 1) \
                  : _mm256_castps256_ps128((__m256)(whole)))
#define JOIN(low, high) _mm256_set_m128(high, low)
#endif

typedef words quad;

INLINE quad spread(const int8_t *activations) { return load_word(activations) + (words){0}; }

INLINE words to_levels(words codes, const int8_t *levels) {
    const __m128i table = _mm_loadu_si128((const void *)levels);
#if ROW_LANES == 16
    return (words)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(table), (__m512i)codes);
#else
    return (words)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), (__m256i)codes);
#endif
}

#define TO_LEVELS_IN_FLOAT_LANES(codes, levels) \
    (float_bits) _mm256_shuffle_epi8(           \
        _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(levels))), (__m256i)(codes))

INLINE bytes to_bytes(ints x) {
    const __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)x),
                                           _mm256_extracti128_si256((__m256i)x, 1));
    return (bytes)_mm_cvtsi128_si64(_mm_packs_epi16(halves, halves));
}

INLINE ints from_bytes(const int8_t *from) {
    return (ints)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)from));
}
