/* SHA-256, freestanding, to compare logits with the toolkit's `logits_sha256`. */
#ifndef PIQ_SHA256_H
#define PIQ_SHA256_H

#include <stddef.h>
#include <stdint.h>

#define PIQ_SHA256_DIGITS 64

/* Start from all zeros. */
typedef struct {
    uint32_t state[8], block[16];
    uint64_t bytes;
} piq_sha256;

void piq_sha256_add(piq_sha256 *hash, const void *data, size_t bytes);

/* The hash of all that was added, in hexadecimal, with a closing zero. */
void piq_sha256_text(piq_sha256 hash, char text[PIQ_SHA256_DIGITS + 1]);

#endif
