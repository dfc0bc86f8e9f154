#ifndef PIQ_COMMON_H
#define PIQ_COMMON_H

#include "generated.h"
#include "piq.h"

/* A fused multiply-add would change the bits. GCC needs -std=c11 or -ffp-contract=off instead,
 * and piq_start refuses a build that fuses. */
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#endif

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "images are little-endian"
#endif

/* The builtins need no header, and stay inline under -ffreestanding. */
#define piq_copy __builtin_memcpy
#define piq_fill __builtin_memset

#define PIQ_TRY(call)                      \
    do {                                   \
        const piq_status tried = (call);   \
        if (tried != PIQ_OK) return tried; \
    } while (0)

#define PIQ_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define PIQ_INFINITY_BITS 0x7F800000u

static inline uint32_t piq_min(uint32_t a, uint32_t b) { return a < b ? a : b; }
static inline uint32_t piq_max(uint32_t a, uint32_t b) { return a > b ? a : b; }
static inline uint32_t piq_ceil_div(uint32_t n, uint32_t unit) {
    return n / unit + (n % unit != 0);
}
static inline uint32_t piq_round_up(uint32_t n, uint32_t unit) {
    return piq_ceil_div(n, unit) * unit;
}

static inline uint32_t piq_bits_of(float x) {
    uint32_t bits;
    piq_copy(&bits, &x, sizeof bits);
    return bits;
}

static inline float piq_float_of(uint32_t bits) {
    float x;
    piq_copy(&x, &bits, sizeof x);
    return x;
}

#endif
