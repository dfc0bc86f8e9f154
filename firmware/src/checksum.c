/* zlib's CRC-32, mostly without a table.
 *
 * Its polynomial divides x^300 + x^155 + x^117 + x^89 + 1, and so the 32nd power of that. A word
 * may therefore be cleared by adding it to the words 145, 183, 211 and 300 places later, and the
 * checksum stays the same. Only the last 300 words then go through the table. */
#include "image.h"

enum { RING = 300 };

#define ALWAYS static inline __attribute__((always_inline))

/* What earlier words add to the word at place `i` of the ring. `from` is where the run of places
 * that holds `i` starts; within a run, no tap wraps round. */
ALWAYS uint32_t carried(const uint32_t *ring, int from, int i) {
    return ring[i] ^ ring[i - 145 + (from < 145) * RING] ^ ring[i - 183 + (from < 183) * RING] ^
           ring[i - 211 + (from < 211) * RING];
}

ALWAYS void clear_run(uint32_t *ring, const uint32_t *words, int from, int to) {
#pragma GCC unroll 8
    for (int i = from; i < to; i++) ring[i] = words[i] ^ carried(ring, from, i);
}

static void clear_ring(uint32_t *restrict ring, const uint32_t *restrict words) {
    clear_run(ring, words, 0, 145);
    clear_run(ring, words, 145, 183);
    clear_run(ring, words, 183, 211);
    clear_run(ring, words, 211, RING);
}

static uint32_t add_word(uint32_t crc, uint32_t word) {
    static const uint32_t of_byte[] = PIQ_CRC_TABLE;
    crc ^= word;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) crc = crc >> 8 ^ of_byte[crc & 0xFF];
    return crc;
}

uint32_t piq_crc32(const void *data, size_t bytes) {
    const uint32_t *words = data, *end = words + bytes / 4;
    uint32_t crc = ~0u;
    if (end - words >= 2 * RING) {
        /* The words that make up no whole ring come first. Their checksum passes to the next. */
        uint32_t ring[RING] = {0};
        for (size_t odd = bytes / 4 % RING; odd; odd--) crc = add_word(crc, *words++);
        ring[0] = crc;
        for (; end - words > RING; words += RING) clear_ring(ring, words);
        crc = 0;
        for (int i = 0; i < RING; i++) {
            crc = add_word(crc, *words++ ^ carried(ring, i, i));
            ring[i] = 0;
        }
    }
    while (words < end) crc = add_word(crc, *words++);
    return ~crc;
}
