/* What the C harness and the fuzzer share. */
#ifndef HARNESS_H
#define HARNESS_H

#include "../../firmware/src/image.h"

/* guarded.c: memory that begins or ends at a page which no access survives. */
extern bool guard_the_start;
void *guarded(size_t bytes);
void *guarded_copy(const void *data, size_t bytes);
void *guarded_file(const char *path, size_t *bytes);
void free_all_guarded(void);

/* mocks.c. Call number `fails_at`, counted from 1, has the fault. */
typedef enum { READ_ERROR, SHORT_READ, FLIPPED_BIT } mock_fault;

typedef struct {
    const uint8_t *image;
    size_t image_bytes;
    unsigned long calls, fails_at, roundings;
    mock_fault fault;
    bool logs;
    /* The read that has begun: */
    uint8_t *buffer;
    uint64_t offset;
    size_t bytes;
} mock;

piq_pager mock_pager(mock *self, size_t buffer_bytes);
piq_accelerator mock_accelerator(mock *self, bool rounds);

uint32_t plain_crc32(const void *data, size_t bytes);

/* damage.c: the first error of an image with those edits, on the way to its text. */
piq_status run_damaged(const uint8_t *image, size_t bytes, const uint8_t *edits, size_t edit_bytes);

#endif
