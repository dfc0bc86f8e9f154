/* Finding things in an image. docs/runtime-image.md describes it. */
#ifndef PIQ_IMAGE_H
#define PIQ_IMAGE_H

#include "common.h"

#define PIQ_SCALES_BYTES (2 * PIQ_GROUP_ROWS)
#define PIQ_BLOCK_CHUNKS (PIQ_BLOCK / PIQ_CHUNK_COLUMNS)

/* As piq_open, but without checksums: for an image that this process has just made. */
piq_status piq_attach(piq_model *model, const void *image, size_t bytes, piq_pager *pager);

static inline uint32_t piq_checksum(const piq_pager *pager, const void *data, size_t bytes) {
    return pager && pager->crc32 ? pager->crc32(pager->user, data, bytes) : piq_crc32(data, bytes);
}

/* pager.c: checks a pager's fields, and sets its state. */
piq_status piq_ready_pager(const piq_model *model);

/* pager.c: a page's bytes, which are valid until the next is taken. */
piq_status piq_take_page(const piq_model *model, uint32_t page, const uint8_t **data);

/* pager.c: waits for any read. From now on, taking a page starts to read the next one below `end`.
 * Whoever sets an end sets it to 0 again before the runtime returns. */
void piq_read_ahead_to(const piq_model *model, uint32_t end);

static inline const piq_header *piq_header_of(const piq_model *model) {
    return (const piq_header *)(const void *)model->image;
}

static inline const piq_tensor *piq_tensors(const piq_model *model) {
    return (const piq_tensor *)(piq_header_of(model) + 1);
}

static inline const piq_tensor *piq_layer(const piq_model *model, uint32_t layer) {
    return piq_tensors(model) + PIQ_MODEL_COUNT + layer * PIQ_LAYER_COUNT;
}

/* Line 0 stands for none. */
static inline const void *piq_line(const piq_model *model, uint32_t line) {
    return line ? model->image + (size_t)line * PIQ_LINE_BYTES : NULL;
}

static inline const piq_page *piq_pages(const piq_model *model) {
    return piq_line(model, piq_header_of(model)->page_table);
}

static inline size_t piq_page_bytes(const piq_page *page) {
    return (size_t)page->lines * PIQ_LINE_BYTES;
}

/* None for a resident array, and for a matrix that an accelerator holds. */
static inline uint32_t piq_page_count(const piq_tensor *tensor) {
    return tensor->page_rows ? piq_ceil_div(tensor->rows, tensor->page_rows) : 0;
}

static inline uint32_t piq_rows_of_page(const piq_tensor *tensor, uint32_t index) {
    return piq_min(tensor->page_rows, tensor->rows - index * tensor->page_rows);
}

static inline bool piq_is_matrix(const piq_tensor *tensor) {
    return tensor->bits != 0 && tensor->bits != PIQ_FLOAT_BITS;
}

static inline uint32_t piq_groups(const piq_tensor *matrix) {
    return piq_ceil_div(matrix->rows, PIQ_GROUP_ROWS);
}

static inline uint32_t piq_group_bytes(const piq_tensor *matrix) {
    return piq_ceil_div(matrix->columns, PIQ_CHUNK_COLUMNS) * matrix->bits * PIQ_LINE_BYTES +
           piq_ceil_div(matrix->columns, PIQ_BLOCK) * PIQ_SCALES_BYTES;
}

#endif
