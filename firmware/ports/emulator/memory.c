/* What the runtime needs of a C library. Compile it with -fno-builtin, or it calls itself. */
#include <stddef.h>
#include <stdint.h>

typedef uint32_t __attribute__((may_alias)) word;

void *memcpy(void *to, const void *from, size_t bytes) {
    uint8_t *out = to;
    const uint8_t *in = from;
    if (((uintptr_t)out | (uintptr_t)in) % 4 == 0)
        for (; bytes >= 4; bytes -= 4, out += 4, in += 4) *(word *)out = *(const word *)in;
    while (bytes--) *out++ = *in++;
    return to;
}

void *memmove(void *to, const void *from, size_t bytes) {
    if ((uintptr_t)to <= (uintptr_t)from) return memcpy(to, from, bytes);
    while (bytes--) ((uint8_t *)to)[bytes] = ((const uint8_t *)from)[bytes];
    return to;
}

void *memset(void *to, int value, size_t bytes) {
    uint8_t *out = to;
    if ((uintptr_t)out % 4 == 0)
        for (; bytes >= 4; bytes -= 4, out += 4) *(word *)out = (uint8_t)value * 0x01010101u;
    while (bytes--) *out++ = (uint8_t)value;
    return to;
}

int memcmp(const void *first, const void *second, size_t bytes) {
    for (const uint8_t *a = first, *b = second; bytes--; a++, b++)
        if (*a != *b) return *a - *b;
    return 0;
}
