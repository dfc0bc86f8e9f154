/* Float work for which floats.h, at one lane, spends most of its instructions on loops. */

#define RUN 16u

/* Three stages of the Hadamard transform, on eight values that lie `apart`. */
INLINE void mix_eight(float *x, uint32_t apart, bool last) {
    float v[8];
    UNROLLED for (uint32_t i = 0; i < 8; i++)
        v[i] = x[i * apart];
    UNROLLED for (uint32_t stage = 0; stage < 3; stage++) {
        UNROLLED for (uint32_t i = 0; i < 8; i++) {
            if (i >> stage & 1) continue;
            const float low = v[i], high = v[i + (1u << stage)];
            v[i] = low + high;
            v[i + (1u << stage)] = low - high;
        }
    }
    const float norm = hadamard_norms[PIQ_LENGTH(hadamard_norms) - 1];
    UNROLLED for (uint32_t i = 0; i < 8; i++)
        x[i * apart] = last ? v[i] * norm : v[i];
}

KERNEL void hadamard_by_eights(float *x, uint32_t n) {
    _Static_assert(PIQ_HADAMARD_POINTS == 8 * 8, "two passes of eight make a group");
    for (; n >= PIQ_HADAMARD_POINTS; x += PIQ_HADAMARD_POINTS, n -= PIQ_HADAMARD_POINTS) {
        ROLLED for (uint32_t i = 0; i < 8; i++)
            mix_eight(x + 8 * i, 1, false);
        ROLLED for (uint32_t i = 0; i < 8; i++)
            mix_eight(x + i, 8, true);
    }
    hadamard(x, n);
}

INLINE int32_t round_into(int8_t *code, float x, float step) {
    const float quotient = x / step;
    int32_t rounded;
#ifdef __riscv_flen
    __asm__("fcvt.w.s %0, %1, rmm" : "=r"(rounded) : "f"(quotient));
#else
    rounded = (int32_t)(quotient + __builtin_copysignf(UNDER_A_HALF, quotient));
#endif
    *code = (int8_t)rounded;
    return rounded;
}

/* As largest_bits, which has no branches. */
APART uint32_t largest_by_runs(const float *x, uint32_t n) {
    const uint32_t whole = n - n % RUN;
    uint32_t doubled = largest_bits(x + whole, n - whole) << 1;
    ROLLED for (const float *run = x; run != x + whole; run += RUN) {
        UNROLLED for (uint32_t i = 0; i < RUN; i++) {
            const uint32_t bits = load_word(run + i) << 1;
            if (__builtin_expect(bits > doubled, 0)) doubled = bits;
        }
    }
    return doubled >> 1;
}

KERNEL bool all_finite_by_runs(const float *x, uint32_t n) {
    return n < RUN ? all_finite(x, n) : largest_by_runs(x, n) < PIQ_INFINITY_BITS;
}

/* Only a step that is not a normal number can put a quotient out of range. */
KERNEL float round_unclamped(int8_t *codes, int32_t *block_sums, const float *x, uint32_t n) {
    const uint32_t largest = largest_by_runs(x, n);
    const float step = piq_float_of(largest) / PIQ_ACTIVATION_MAX;
    if (largest >= PIQ_INFINITY_BITS || step < 0x1p-126f)
        return round_vector(codes, block_sums, x, n);

    for (uint32_t left = n; left;) {
        uint32_t own = piq_min(left, PIQ_BLOCK);
        int32_t sum = 0;
        left -= own;
        ROLLED for (; own >= RUN; own -= RUN, codes += RUN, x += RUN) {
            UNROLLED for (uint32_t i = 0; i < RUN; i++)
                sum += round_into(codes + i, x[i], step);
        }
        ROLLED for (; own; own--)
            sum += round_into(codes++, *x++, step);
        *block_sums++ = sum;
    }
    piq_fill(codes, 0, (0 - n) % PIQ_CHUNK_COLUMNS);
    return step;
}
