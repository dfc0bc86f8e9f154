/* The 4-bit and 3-bit caches. Keys and values lie in squares of 16 rows of 16 codes.
 *
 * At 4 bits, code i is nibble i / 128 of byte i % 128. At 3, its low bits are field i / 64 of
 * byte i % 64, and its top bit is bit i / 32 of byte 64 + i % 32. So a load, a shift and a mask
 * give a vector of neighbours. */

#define SQUARE (PIQ_TILE * PIQ_TILE)
#define CODE_LANES (4 * FLOAT_LANES)
_Static_assert(PIQ_CENTRED_POSITIONS == PIQ_TILE, "the keys of a tile share a centre");

#ifndef TO_LEVELS_IN_FLOAT_LANES
#define TO_LEVELS_IN_FLOAT_LANES to_levels
#endif

INLINE size_t square_bytes(uint32_t bits) { return SQUARE / 8 * bits; }

INLINE float_bits load_bits(const uint8_t *from) {
    float_bits loaded;
    piq_copy(&loaded, __builtin_assume_aligned(from, 4), sizeof loaded);
    return loaded;
}

/* A byte for each of the codes from `i` on. */
INLINE float_bits codes_at(const uint8_t *square, uint32_t bits, uint32_t i) {
    if (bits == 4) return load_bits(square + i % 128) >> i / 128 * 4 & 0x0F0F0F0Fu;
    return (load_bits(square + i % 64) >> i / 64 * 2 & 0x03030303u) |
           (load_bits(square + 64 + i % 32) >> i / 32 & 0x01010101u) << 2;
}

INLINE void put_field(uint8_t *byte, uint32_t shift, uint32_t mask, uint32_t field) {
    *byte = (uint8_t)((*byte & ~(mask << shift)) | (field & mask) << shift);
}

INLINE void put_code(uint8_t *square, uint32_t bits, uint32_t i, uint32_t code) {
    if (bits == 4) {
        put_field(square + i % 128, i / 128 * 4, 15, code);
        return;
    }
    put_field(square + i % 64, i / 64 * 2, 3, code);
    put_field(square + 64 + i % 32, i / 32, 1, code >> 2);
}

INLINE floats load_steps(const uint16_t *from) {
    VECTOR(uint16_t, FLOAT_LANES) halves;
    piq_copy(&halves, from, sizeof halves);
    return floats_of(CONVERT(halves, float_bits) << 16);
}

INLINE uint8_t *key_squares(const piq_head_cache *cache, uint32_t position) {
    return (uint8_t *)cache->keys + (size_t)(position / PIQ_TILE) *
                                        piq_ceil_div(cache->width, PIQ_TILE) *
                                        square_bytes(cache->format->bits);
}

/* Gives the step, and spoils `x`. */
KERNEL uint16_t code_vector(uint32_t *codes, float *x, uint32_t n, const piq_coded_format *format) {
    const uint32_t half = 1u << (format->bits - 1);
    const int8_t *positive = format->levels + half;
    const float energy = lane_sum(x, n, true);
    const float unit = __builtin_sqrtf(energy / (float)n) * format->unit;
    float thresholds[7];
    UNROLLED for (uint32_t j = 0; j < PIQ_LENGTH(thresholds); j++)
        thresholds[j] =
            j + 1 < half ? unit * ((float)(positive[j] + positive[j + 1]) / 2) : __builtin_inff();
    EACH_VECTOR(i, n) {
        const floats value = load(x + i, n - i), size = floats_of(bits_of(value) & ~SIGN_BIT);
        float_bits places = {0};
        UNROLLED for (uint32_t j = 0; j < PIQ_LENGTH(thresholds); j++)
            places -= MASK(size > thresholds[j]);
        places = (places ^ MASK(value < 0.0f)) + half;
        piq_copy(codes + i, &places, sizeof places);
    }
    for (uint32_t i = 0; i < n; i++) x[i] *= format->levels[codes[i]];
    const float overlap = lane_sum(x, n, false);
    return (uint16_t)((piq_bits_of(overlap != 0 ? energy / overlap : 0) + 0x8000) >> 16);
}

/* Moves the centre on by one tile of keys. */
KERNEL void advance_centre(const piq_head_cache *cache, float *centre, uint32_t first) {
    const piq_coded_format *format = cache->format;
    const uint8_t *square = key_squares(cache, first);
    float steps[PIQ_TILE];
    EACH_VECTOR(t, PIQ_TILE)
        store(steps + t, FLOAT_LANES, load_steps(cache->short_steps + first + t));
    for (uint32_t start = 0; start < cache->width; start += PIQ_TILE) {
        uint8_t codes[SQUARE];
        for (uint32_t i = 0; i < SQUARE; i += CODE_LANES) {
            const float_bits some = codes_at(square, format->bits, i);
            piq_copy(codes + i, &some, sizeof some);
        }
        for (uint32_t row = 0; row < piq_min(PIQ_TILE, cache->width - start); row++) {
            float total = 0;
            UNROLLED for (uint32_t t = 0; t < PIQ_TILE; t++)
                total += format->levels[codes[row * PIQ_TILE + t]] * steps[t];
            centre[start + row] += total / PIQ_TILE;
        }
        square += square_bytes(format->bits);
    }
}

/* After a pass that failed, the position may have gone back, and the centre starts over. */
INLINE const float *centre_for(const piq_head_cache *cache, uint32_t position, const float *key) {
    piq_centres *centres = cache->centres;
    float *origin = centres->values, *centre = origin + cache->width;
    if (!position) piq_copy(origin, key, cache->width * sizeof *key);
    if (!position || centres->first > position) {
        piq_copy(centre, origin, cache->width * sizeof *key);
        centres->first = 0;
    }
    for (; centres->first + PIQ_TILE <= position; centres->first += PIQ_TILE)
        advance_centre(cache, centre, centres->first);
    return centre;
}

KERNEL void remember_coded(const piq_head_cache *cache, uint32_t position, float *key, float *value,
                           uint32_t *codes) {
    const uint32_t width = cache->width, bits = cache->format->bits, within = position % PIQ_TILE;
    const float *centre = centre_for(cache, position, key);
    EACH_VECTOR(c, width)
        store(key + c, width - c, load(key + c, width - c) - load(centre + c, width - c));

    cache->short_steps[position] = code_vector(codes, key, width, cache->format);
    uint8_t *squares = key_squares(cache, position);
    for (uint32_t c = 0; c < width; c++)
        put_code(squares + c / PIQ_TILE * square_bytes(bits), bits,
                 c % PIQ_TILE * PIQ_TILE + within, codes[c]);

    cache->short_steps[cache->capacity + position] =
        code_vector(codes, value, width, cache->format);
    squares = (uint8_t *)cache->values + position / PIQ_TILE * square_bytes(bits);
    const size_t column_bytes = cache->capacity / PIQ_TILE * square_bytes(bits);
    for (uint32_t c = 0; c < width; c++)
        put_code(squares + c / PIQ_TILE * column_bytes, bits, within * PIQ_TILE + c % PIQ_TILE,
                 codes[c]);
}
