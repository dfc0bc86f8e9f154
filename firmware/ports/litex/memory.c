/* A store takes the core about six cycles whatever its size, so these store whole words. */
#include <stddef.h>
#include <stdint.h>

/* Volatile keeps the compiler from turning the loops into calls of these same functions. */
typedef volatile uint32_t __attribute__((may_alias)) word;

void *memset(void *to, int value, size_t bytes) {
    volatile uint8_t *at = to, *const end = at + bytes;
    const uint32_t pattern = (uint8_t)value * 0x01010101u;
    while (at < end && (uintptr_t)at % 4) *at++ = (uint8_t)value;
    for (; end - at >= 4; at += 4) *(word *)at = pattern;
    while (at < end) *at++ = (uint8_t)value;
    return to;
}

void *memcpy(void *restrict to, const void *restrict source, size_t bytes) {
    volatile uint8_t *at = to, *const end = at + bytes;
    const uint8_t *from = source;
    while (at < end && (uintptr_t)at % 4) *at++ = *from++;
    if ((uintptr_t)from % 4 == 0) {
        for (; end - at >= 16; at += 16, from += 16) {
            const word *words = (const word *)from;
            const uint32_t a = words[0], b = words[1], c = words[2], d = words[3];
            ((word *)at)[0] = a, ((word *)at)[1] = b, ((word *)at)[2] = c, ((word *)at)[3] = d;
        }
        for (; end - at >= 4; at += 4, from += 4) *(word *)at = *(const word *)from;
    }
    for (; end - at >= 4; at += 4, from += 4)
        *(word *)at = from[0] | from[1] << 8 | from[2] << 16 | (uint32_t)from[3] << 24;
    while (at < end) *at++ = *from++;
    return to;
}
