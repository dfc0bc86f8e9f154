/* Edits an image, seals it again so that the edits reach the parser, and generates from it.
 *
 * The input is a byte of choices, then edits: a 16-bit word's number and its 32-bit value. */
#include <stdlib.h>
#include <string.h>

#include "harness.h"
#include "piq_posix.h"

enum {
    PAGED = 1,
    INT8 = 2,
    SCALAR = 4,
    AT_START = 8,
    SAMPLED = 16,
    EMPTY = 32,
    RV32 = 64,
    MOST_ARENA = 1 << 24
};

static void seal(uint8_t *image, size_t bytes) {
    piq_header *header = (piq_header *)image;
    const uint64_t table = 64ull * header->page_table;
    for (size_t i = 0; i < header->pages && table + (i + 1) * sizeof(piq_page) <= bytes; i++) {
        piq_page *page = (piq_page *)(image + table) + i;
        const uint64_t start = 64ull * page->line, size = 64ull * page->lines;
        if (start + size <= bytes) page->checksum = plain_crc32(image + start, size);
    }
    if (header->resident_lines && header->resident_lines <= bytes / 64)
        header->checksum = plain_crc32(image + 12, 64 * header->resident_lines - 12);
}

static bool read_text(void *sum, const char *text, size_t bytes) {
    while (bytes--) *(volatile uint8_t *)sum += (uint8_t)*text++;
    return true;
}

static piq_status open_and_generate(const uint8_t *image, size_t bytes, uint8_t choices) {
    const piq_header *header = (const piq_header *)image;
    mock card = {.image = image, .image_bytes = bytes};
    piq_pager pager = mock_pager(&card, 64 * piq_min(header->page_lines, 1024));
    /* A guard page follows the end that the image itself declares. */
    const uint64_t declared = 64ull * (choices & PAGED ? header->resident_lines : header->lines);
    const size_t held = declared < bytes ? declared : bytes;
    const piq_options options = {.context = 12,
                                 .batch = 5,
                                 .cache = choices & INT8 ? PIQ_CACHE_INT8 : PIQ_CACHE_FLOAT32,
                                 .kernels = choices & SCALAR ? (choices & RV32 ? "rv32" : "scalar")
                                                             : NULL};
    uint8_t sum = 0;
    const piq_request request = {"ab é a",
                                 choices & EMPTY ? 0 : 7,
                                 true,
                                 2,
                                 {choices & SAMPLED ? 1 : 0, 9, 0.9f, 1},
                                 read_text,
                                 NULL,
                                 &sum};
    piq_model model;
    piq_session *session;
    size_t arena_bytes;
    PIQ_TRY(piq_open(&model, guarded_copy(image, held), held, choices & PAGED ? &pager : NULL));
    PIQ_TRY(piq_arena_bytes(&model, &options, &arena_bytes));
    if (arena_bytes > MOST_ARENA) arena_bytes = MOST_ARENA;
    PIQ_TRY(piq_start(&session, &model, &options, guarded(arena_bytes), arena_bytes));
    return piq_generate(session, &request);
}

piq_status run_damaged(const uint8_t *sound, size_t bytes, const uint8_t *edits,
                       size_t edit_bytes) {
    uint8_t *image = memcpy(malloc(bytes), sound, bytes);
    for (size_t at = 1; at + 6 <= edit_bytes; at += 6)
        memcpy(image + 4 * ((edits[at] | edits[at + 1] << 8) % (bytes / 4)), edits + at + 2, 4);
    seal(image, bytes);
    guard_the_start = edits[0] & AT_START;
    const piq_status status = open_and_generate(image, bytes, edits[0]);
    free_all_guarded();
    free(image);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *edits, size_t edit_bytes) {
    static const uint8_t *image;
    static size_t bytes;
    if (!image) image = piq_posix_map("image", &bytes);
    if (edit_bytes) run_damaged(image, bytes, edits, edit_bytes);
    return 0;
}
