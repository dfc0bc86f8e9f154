/* Finding things in an image. docs/runtime-image.md describes it. */
#ifndef PIQ_IMAGE_H
#define PIQ_IMAGE_H

#include "common.h"

#define PIQ_SCALES_BYTES (2 * PIQ_GROUP_ROWS)
#define PIQ_BLOCK_CHUNKS (PIQ_BLOCK / PIQ_CHUNK_COLUMNS)

/* As piq_open, but without checksums: for an image that this process has just made. */
piq_status piq_attach(piq_model *model, const void *image, size_t bytes,
                      const piq_storage *storage);

/* Groups `first` to `first + count` of a matrix, or NULL if the storage fails. */
const uint8_t *piq_fetch_groups(const piq_model *model, const piq_tensor *matrix, uint32_t first,
                                uint32_t count);

/* The most groups that may be fetched at once. */
uint32_t piq_window_groups(const piq_model *model, const piq_tensor *matrix);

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
