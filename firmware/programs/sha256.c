#include "sha256.h"

/* The fractions of the first primes' square roots and cube roots. */
static const uint32_t first_state[8] = {
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
};
static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

static uint32_t turn(uint32_t x, int bits) { return x >> bits | x << (32 - bits); }

static void add_block(piq_sha256 *hash) {
    uint32_t s[8], *w = hash->block;
    for (int i = 0; i < 8; i++)
        s[i] = hash->state[i] = hash->bytes > 64 ? hash->state[i] : first_state[i];
    for (int round = 0; round < 64; round++) {
        if (round >= 16) {
            const uint32_t old = w[(round - 15) % 16], recent = w[(round - 2) % 16];
            w[round % 16] += (turn(old, 7) ^ turn(old, 18) ^ old >> 3) + w[(round - 7) % 16] +
                             (turn(recent, 17) ^ turn(recent, 19) ^ recent >> 10);
        }
        const uint32_t a = s[0], e = s[4];
        const uint32_t choice = (e & s[5]) ^ (~e & s[6]),
                       majority = (a & s[1]) ^ (a & s[2]) ^ (s[1] & s[2]);
        const uint32_t sum = s[7] + (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) + choice +
                             round_constants[round] + w[round % 16];
        s[7] = s[6], s[6] = s[5], s[5] = e, s[4] = s[3] + sum;
        s[3] = s[2], s[2] = s[1], s[1] = a,
        s[0] = sum + (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) + majority;
    }
    for (int i = 0; i < 8; i++) hash->state[i] += s[i];
}

static void add_byte(piq_sha256 *hash, uint8_t byte) {
    uint32_t *word = &hash->block[hash->bytes++ % 64 / 4];
    *word = *word << 8 | byte;
    if (hash->bytes % 64 == 0) add_block(hash);
}

void piq_sha256_add(piq_sha256 *hash, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) add_byte(hash, ((const uint8_t *)data)[i]);
}

void piq_sha256_text(piq_sha256 hash, char text[PIQ_SHA256_DIGITS + 1]) {
    const uint64_t bits = 8 * hash.bytes;
    add_byte(&hash, 0x80);
    while (hash.bytes % 64 != 56) add_byte(&hash, 0);
    for (int shift = 56; shift >= 0; shift -= 8) add_byte(&hash, (uint8_t)(bits >> shift));
    for (int i = 0; i < PIQ_SHA256_DIGITS; i++)
        text[i] = "0123456789abcdef"[hash.state[i / 8] >> (28 - i % 8 * 4) & 15];
    text[PIQ_SHA256_DIGITS] = 0;
}
