/* The float32 operations of docs/arithmetic.md. The number of lanes changes no bit. */

#define SUM_VECTORS (PIQ_SUM_LANES / FLOAT_LANES)
#define EACH_VECTOR(i, n) for (uint32_t i = 0; i < (n); i += FLOAT_LANES)
#define SIGN_BIT 0x80000000u
/* Adding it and truncating rounds ties away from zero. */
#define UNDER_A_HALF 0.49999997f

INLINE floats all(float x) { return x - (floats){0}; }

INLINE float_bits bits_of(floats x) {
    float_bits bits;
    piq_copy(&bits, &x, sizeof bits);
    return bits;
}

INLINE floats floats_of(float_bits bits) {
    floats x;
    piq_copy(&x, &bits, sizeof x);
    return x;
}

#if FLOAT_LANES == 1
INLINE floats choose(float_bits mask, floats set, floats clear) { return mask ? set : clear; }
INLINE floats load_or(const float *from, uint32_t left, float rest) { return left ? *from : rest; }
INLINE void store(float *to, uint32_t left, floats x) {
    if (left) *to = x;
}
#else
INLINE floats choose(float_bits mask, floats set, floats clear) {
    return floats_of((bits_of(set) & mask) | (bits_of(clear) & ~mask));
}

/* Lanes past `left` are `rest`. */
INLINE floats load_or(const float *from, uint32_t left, float rest) {
    floats x;
    if (__builtin_expect(left >= FLOAT_LANES, 1)) {
        piq_copy(&x, from, sizeof x);
        return x;
    }
    float lanes[FLOAT_LANES];
    ROLLED for (uint32_t i = 0; i < FLOAT_LANES; i++)
        lanes[i] = i < left ? from[i] : rest;
    piq_copy(&x, lanes, sizeof x);
    return x;
}

INLINE void store(float *to, uint32_t left, floats x) {
    if (__builtin_expect(left >= FLOAT_LANES, 1)) {
        piq_copy(to, &x, sizeof x);
        return;
    }
    float lanes[FLOAT_LANES];
    piq_copy(lanes, &x, sizeof x);
    ROLLED for (uint32_t i = 0; i < left; i++)
        to[i] = lanes[i];
}
#endif

INLINE floats load(const float *from, uint32_t left) { return load_or(from, left, 0); }

INLINE float lane_sum(const float *x, uint32_t n, bool squares) {
    floats sums[SUM_VECTORS] = {0};
    uint32_t start = 0;
#if FLOAT_LANES == 1
    for (; n - start >= PIQ_SUM_LANES; start += PIQ_SUM_LANES) {
        UNROLLED for (uint32_t v = 0; v < PIQ_SUM_LANES; v++)
            sums[v] += squares ? x[start + v] * x[start + v] : x[start + v];
    }
#endif
    for (; start < n; start += PIQ_SUM_LANES) {
        UNROLLED for (uint32_t v = 0; v < SUM_VECTORS; v++) {
            const uint32_t i = start + v * FLOAT_LANES;
            const floats value = i < n ? load(x + i, n - i) : all(0);
            sums[v] += squares ? value * value : value;
        }
    }
    float s[PIQ_SUM_LANES];
    piq_copy(s, sums, sizeof s);
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
}

INLINE floats polynomial(const float *coefficients, int count, floats x) {
    floats result = all(coefficients[count - 1]);
    UNROLLED for (int i = count - 2; i >= 0; i--)
        result = result * x + coefficients[i];
    return result;
}

INLINE floats exponential(floats x) {
    static const float coefficients[] = PIQ_EXP_COEFFICIENTS;
    const floats shifted = x * PIQ_LOG2_E + PIQ_ROUNDING_SHIFT,
                 power = shifted - PIQ_ROUNDING_SHIFT;
    const floats rest = x - power * PIQ_LN2_HIGH - power * PIQ_LN2_LOW;
    const floats inside = polynomial(coefficients, PIQ_LENGTH(coefficients), rest);
#if FLOAT_LANES == 1
    if (__builtin_expect(__builtin_fabsf(x) <= PIQ_EXP_LIMIT, 1))
        return inside * floats_of((bits_of(shifted) + 127) << 23);
#endif
    const float_bits low = MASK(x < -PIQ_EXP_LIMIT), high = MASK(x > PIQ_EXP_LIMIT);
    const floats result = inside * floats_of((bits_of(shifted) + 127) << 23 & ~low);
    return floats_of((bits_of(result) & ~(low | high)) | (high & PIQ_INFINITY_BITS));
}

/* The bits of the largest magnitude, in which order NaN is above infinity. */
INLINE uint32_t largest_bits(const float *x, uint32_t n) {
    ints largest = {0};
    EACH_VECTOR(i, n) {
        const ints size = (ints)(bits_of(load(x + i, n - i)) & ~SIGN_BIT);
        largest ^= (largest ^ size) & (ints)MASK(size > largest);
    }
    uint32_t lanes[FLOAT_LANES], result = 0;
    piq_copy(lanes, &largest, sizeof lanes);
    for (uint32_t i = 0; i < FLOAT_LANES; i++) result = piq_max(result, lanes[i]);
    return result;
}

KERNEL bool all_finite(const float *x, uint32_t n) {
    return largest_bits(x, n) < PIQ_INFINITY_BITS;
}

KERNEL void times(float *y, const float *x, const float *factors, uint32_t n) {
    EACH_VECTOR(i, n) store(y + i, n - i, load(x + i, n - i) * load(factors + i, n - i));
}

KERNEL void add(float *y, const float *x, uint32_t n) {
    EACH_VECTOR(i, n) store(y + i, n - i, load(y + i, n - i) + load(x + i, n - i));
}

KERNEL void normalize(float *y, const float *x, uint32_t n, const float *weight, const float *bias,
                      float epsilon, bool centred) {
    if (centred) {
        const float mean = lane_sum(x, n, false) / (float)n;
        EACH_VECTOR(i, n) store(y + i, n - i, load(x + i, n - i) - mean);
        x = y;
    }
    const float factor = 1 / __builtin_sqrtf(lane_sum(x, n, true) / (float)n + epsilon);
    EACH_VECTOR(i, n) store(y + i, n - i, load(x + i, n - i) * factor * load(weight + i, n - i));
    if (bias) add(y, bias, n);
}

/* The Hadamard stages that stay within a vector. */
INLINE floats mix_lanes(floats x) {
#if FLOAT_LANES == 8
    x = (floats){x[1], x[0], x[3], x[2], x[5], x[4], x[7], x[6]} +
        x * (floats){1, -1, 1, -1, 1, -1, 1, -1};
    x = (floats){x[2], x[3], x[0], x[1], x[6], x[7], x[4], x[5]} +
        x * (floats){1, 1, -1, -1, 1, 1, -1, -1};
    x = (floats){x[4], x[5], x[6], x[7], x[0], x[1], x[2], x[3]} +
        x * (floats){1, 1, 1, 1, -1, -1, -1, -1};
#elif FLOAT_LANES == 4
    x = (floats){x[1], x[0], x[3], x[2]} + x * (floats){1, -1, 1, -1};
    x = (floats){x[2], x[3], x[0], x[1]} + x * (floats){1, 1, -1, -1};
#endif
    return x;
}

static const float hadamard_norms[] = PIQ_HADAMARD_NORMS;

INLINE void hadamard_in_registers(float *x) {
    enum { VECTORS = PIQ_HADAMARD_POINTS / FLOAT_LANES };
    floats v[VECTORS];
    UNROLLED for (int i = 0; i < VECTORS; i++)
        v[i] = mix_lanes(load(x + i * FLOAT_LANES, FLOAT_LANES));
    UNROLLED for (int stage = 0; stage < __builtin_ctz(VECTORS); stage++) {
        UNROLLED for (int i = 0; i < VECTORS; i++) {
            if (i >> stage & 1) continue;
            const floats low = v[i], high = v[i + (1 << stage)];
            v[i] = low + high;
            v[i + (1 << stage)] = low - high;
        }
    }
    const float norm = hadamard_norms[PIQ_LENGTH(hadamard_norms) - 1];
    UNROLLED for (int i = 0; i < VECTORS; i++)
        store(x + i * FLOAT_LANES, FLOAT_LANES, v[i] * norm);
}

KERNEL void hadamard(float *x, uint32_t n) {
    for (; FLOAT_LANES > 1 && n >= PIQ_HADAMARD_POINTS;
         x += PIQ_HADAMARD_POINTS, n -= PIQ_HADAMARD_POINTS)
        hadamard_in_registers(x);
    for (int stages = PIQ_LENGTH(hadamard_norms) - 1; n; stages--) {
        for (const uint32_t points = 1u << stages; n >= points; x += points, n -= points) {
            for (uint32_t h = 1; h < points; h *= 2) {
                for (uint32_t i = 0; i < points; i = (i + h + 1) & ~h) {
                    const float low = x[i], high = x[i + h];
                    x[i] = low + high;
                    x[i + h] = low - high;
                }
            }
            for (uint32_t i = 0; i < points; i++) x[i] *= hadamard_norms[stages];
        }
    }
}

KERNEL float round_vector(int8_t *codes, int32_t *block_sums, const float *x, uint32_t n) {
    const uint32_t largest = largest_bits(x, n);
    const float step = largest < PIQ_INFINITY_BITS ? piq_float_of(largest) / PIQ_ACTIVATION_MAX
                                                   : __builtin_nanf("");
    const uint32_t whole = piq_round_up(n, PIQ_CHUNK_COLUMNS), live = step > 0 ? n : 0;
    for (uint32_t start = 0; start < whole; start += PIQ_BLOCK) {
        ints sums = {0};
        for (uint32_t i = start; i < piq_min(whole, start + PIQ_BLOCK); i += FLOAT_LANES) {
            const float_bits quotient = bits_of(i < live ? load(x + i, n - i) / step : all(0));
            const floats size = floats_of(quotient & ~SIGN_BIT) + UNDER_A_HALF;
            const floats clamped =
                choose(MASK(size > PIQ_ACTIVATION_MAX * 1.0f), all(PIQ_ACTIVATION_MAX), size);
            const ints rounded = CONVERT(floats_of(bits_of(clamped) | (quotient & SIGN_BIT)), ints);
            const bytes narrow = to_bytes(rounded);
            piq_copy(codes + i, &narrow, sizeof narrow);
            sums += rounded;
        }
        int32_t lanes[FLOAT_LANES], sum = 0;
        piq_copy(lanes, &sums, sizeof lanes);
        for (uint32_t i = 0; i < FLOAT_LANES; i++) sum += lanes[i];
        block_sums[start / PIQ_BLOCK] = sum;
    }
    return step;
}

KERNEL void rotate(float *x, uint32_t n, const float *turns, float factor) {
    const uint32_t half = n / 2;
    if (!turns) {
        EACH_VECTOR(i, n) store(x + i, n - i, load(x + i, n - i) * factor);
        return;
    }
    EACH_VECTOR(i, half) {
        const uint32_t left = half - i;
        const floats low = load(x + i, left), high = load(x + half + i, left);
        const floats cosine = load(turns + i, left), sine = load(turns + half + i, left);
        store(x + i, left, (low * cosine - high * sine) * factor);
        store(x + half + i, left, (high * cosine + low * sine) * factor);
    }
}

KERNEL void activate(uint32_t activation, float *x, const float *factors, uint32_t n) {
    static const float gelu[] = PIQ_GELU_COEFFICIENTS;
    EACH_VECTOR(i, n) {
        floats y = load(x + i, n - i);
        if (activation == PIQ_ACTIVATION_RELU2) {
            y = choose(MASK(y < 0.0f), all(0), y * y);
        } else {
            const floats inner = activation == PIQ_ACTIVATION_GELU
                                     ? y * polynomial(gelu, PIQ_LENGTH(gelu), y * y)
                                     : y;
            y = y / (exponential(-inner) + 1.0f);
        }
        store(x + i, n - i, factors ? y * load(factors + i, n - i) : y);
    }
}

KERNEL float shares(float *x, uint32_t n, float temperature) {
    floats most = all(x[0]);
    EACH_VECTOR(i, n) {
        const floats value = load_or(x + i, n - i, x[0]);
        most = choose(MASK(value > most), value, most);
    }
    float lanes[FLOAT_LANES], top = x[0];
    piq_copy(lanes, &most, sizeof lanes);
    for (uint32_t i = 0; i < FLOAT_LANES; i++) top = lanes[i] > top ? lanes[i] : top;
    EACH_VECTOR(i, n) {
        const floats below = load(x + i, n - i) - top;
        store(x + i, n - i, exponential(temperature == 1 ? below : below / temperature));
    }
    return lane_sum(x, n, false);
}
