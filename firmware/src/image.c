/* Checks an image, so that nothing else has to. */
#include "image.h"

#include "tokenizer.h"

_Static_assert(sizeof(piq_header) == 4 * PIQ_LINE_BYTES, "the header is four lines");
_Static_assert(sizeof(piq_tensor) == PIQ_LINE_BYTES, "a tensor's record is a line");

/* Bytes taken at a time. Each costs 1 KiB of stack, which a microcontroller lacks. */
#if UINTPTR_MAX > UINT32_MAX || defined(__wasm__)
enum { CRC_SLICES = 8 };
#else
enum { CRC_SLICES = 1 };
#endif

typedef struct {
    uint32_t of_byte[CRC_SLICES][256]; /* followed by that many zero bytes */
} crc_table;

static void make_crc_table(crc_table *table) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        for (uint32_t crc = byte, zeros = 0; zeros < CRC_SLICES; zeros++) {
            for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
            table->of_byte[zeros][byte] = crc;
        }
    }
}

/* CRC-32 as in zlib, which `crc` continues. */
static uint32_t add_to_crc(const crc_table *table, uint32_t crc, const uint8_t *data,
                           size_t bytes) {
    crc = ~crc;
    for (; CRC_SLICES >= 4 && bytes >= CRC_SLICES; bytes -= CRC_SLICES) {
        uint32_t next = 0;
#pragma GCC unroll 8
        for (int zeros = CRC_SLICES - 1; zeros >= 0; zeros--, crc >>= 8)
            next ^= table->of_byte[zeros][(crc ^ *data++) & 0xFF];
        crc = next;
    }
    while (bytes--) crc = crc >> 8 ^ table->of_byte[0][(crc ^ *data++) & 0xFF];
    return ~crc;
}

static bool within(uint32_t value, uint32_t most) { return value >= 1 && value <= most; }

/* Whether that many bytes from `line` end by line `end`. Line 0 stands for none, and passes. */
static bool ends_by(uint32_t line, uint64_t bytes, uint32_t end) {
    return !line || (line <= end && bytes <= (uint64_t)(end - line) * PIQ_LINE_BYTES);
}

static bool tensor_is_sound(const piq_model *model, const piq_tensor *tensor) {
    const piq_header *header = piq_header_of(model);
    const uint32_t bits = tensor->bits, resident = header->resident_lines;
    const uint64_t rows = tensor->rows, columns = tensor->columns;
    if (bits == 0) return true;
    if (!tensor->data || !rows || !within(tensor->columns, PIQ_MAX_COLUMNS)) return false;
    if (bits == PIQ_FLOAT_BITS)
        return ends_by(tensor->data, 4 * rows * columns, resident) &&
               ends_by(tensor->bias, 4 * columns, resident);
    const bool known =
        bits == 3 || bits == 4 || (!tensor->has_levels && (bits == 2 || bits == 6 || bits == 8));
    return known && rows <= PIQ_MAX_ROWS && tensor->offset >= -255 && tensor->offset <= 255 &&
           ends_by(tensor->data, (uint64_t)piq_groups(tensor) * piq_group_bytes(tensor),
                   header->lines) &&
           ends_by(tensor->bias, 4 * rows, resident) &&
           ends_by(tensor->gain, 4 * columns, resident);
}

static bool is_matrix(const piq_tensor *tensor, uint32_t rows, uint32_t columns) {
    return piq_is_matrix(tensor) && tensor->rows == rows && tensor->columns == columns;
}

static bool is_array(const piq_tensor *tensor, uint32_t rows, uint32_t columns) {
    return tensor->bits == PIQ_FLOAT_BITS && tensor->rows == rows && tensor->columns == columns;
}

static bool is_norm_or_none(const piq_tensor *tensor, uint32_t width) {
    return !tensor->bits || is_array(tensor, 1, width);
}

static bool layer_is_sound(const piq_header *header, const piq_tensor *layer) {
    const uint32_t width = header->width, hidden = header->hidden;
    const uint32_t queries = header->heads * header->head_width;
    const uint32_t keys = header->kv_heads * header->head_width;
    const bool projects = layer[PIQ_LAYER_QKV].bits
                              ? is_matrix(&layer[PIQ_LAYER_QKV], queries + 2 * keys, width)
                              : is_matrix(&layer[PIQ_LAYER_QUERY], queries, width) &&
                                    is_matrix(&layer[PIQ_LAYER_KEY], keys, width) &&
                                    is_matrix(&layer[PIQ_LAYER_VALUE], keys, width);
    return projects && is_array(&layer[PIQ_LAYER_ATTENTION_NORM], 1, width) &&
           is_norm_or_none(&layer[PIQ_LAYER_QUERY_NORM], header->head_width) &&
           is_norm_or_none(&layer[PIQ_LAYER_KEY_NORM], header->head_width) &&
           is_norm_or_none(&layer[PIQ_LAYER_ATTENTION_SUB_NORM], queries) &&
           is_matrix(&layer[PIQ_LAYER_ATTENTION_OUTPUT], width, queries) &&
           is_array(&layer[PIQ_LAYER_FEED_FORWARD_NORM], 1, width) &&
           (!layer[PIQ_LAYER_GATE].bits || is_matrix(&layer[PIQ_LAYER_GATE], hidden, width)) &&
           is_matrix(&layer[PIQ_LAYER_UP], hidden, width) &&
           is_norm_or_none(&layer[PIQ_LAYER_FEED_FORWARD_SUB_NORM], hidden) &&
           is_matrix(&layer[PIQ_LAYER_DOWN], width, hidden);
}

static bool model_is_sound(const piq_model *model) {
    const piq_header *header = piq_header_of(model);
    const piq_tensor *tensors = piq_tensors(model);
    if (header->layers > PIQ_MAX_LAYERS || !within(header->heads, PIQ_MAX_COLUMNS) ||
        !within(header->head_width, PIQ_MAX_COLUMNS / header->heads) ||
        !within(header->kv_heads, header->heads) || header->heads % header->kv_heads ||
        !header->max_context || header->activation >= PIQ_ACTIVATION_COUNT ||
        header->tensors != PIQ_MODEL_COUNT + header->layers * PIQ_LAYER_COUNT)
        return false;
    for (uint32_t layer = 0; layer < header->layers; layer++)
        if (!layer_is_sound(header, piq_layer(model, layer))) return false;
    const piq_tensor *positions = &tensors[PIQ_MODEL_POSITIONS];
    return is_matrix(&tensors[PIQ_MODEL_EMBEDDING], header->vocabulary, header->width) &&
           is_matrix(&tensors[PIQ_MODEL_HEAD], header->vocabulary, header->width) &&
           is_array(&tensors[PIQ_MODEL_FINAL_NORM], 1, header->width) &&
           (!positions->bits || is_array(positions, header->max_context, header->width)) &&
           ends_by(header->rotary, 2 * header->head_width, header->resident_lines);
}

piq_status piq_resident_bytes(const void *image, size_t bytes, size_t *resident) {
    const piq_header *header = image;
    if (!image || !resident) return PIQ_ERROR_ARGUMENT;
    if ((uintptr_t)image % 4) return PIQ_ERROR_MISALIGNED;
    if (bytes < sizeof header->magic || header->magic != PIQ_MAGIC) return PIQ_ERROR_NOT_AN_IMAGE;
    if (bytes < sizeof *header) return PIQ_ERROR_TRUNCATED;
    if (header->version != PIQ_VERSION) return PIQ_ERROR_VERSION;
    const uint64_t size = (uint64_t)header->resident_lines * PIQ_LINE_BYTES;
    *resident = (size_t)size;
    return size >= sizeof *header && *resident == size ? PIQ_OK : PIQ_ERROR_MALFORMED;
}

static piq_status check_size(const void *image, size_t bytes, bool whole, size_t *resident) {
    PIQ_TRY(piq_resident_bytes(image, bytes, resident));
    const piq_header *header = image;
    const bool cut = bytes < *resident || (whole && bytes / PIQ_LINE_BYTES < header->lines);
    return cut ? PIQ_ERROR_TRUNCATED : PIQ_OK;
}

piq_status piq_attach(piq_model *model, const void *image, size_t bytes,
                      const piq_storage *storage) {
    size_t resident;
    if (!model || (storage && !storage->fetch)) return PIQ_ERROR_ARGUMENT;
    PIQ_TRY(check_size(image, bytes, !storage, &resident));
    const piq_header *header = image;
    piq_model found = {
        .vocabulary = header->vocabulary, .max_context = header->max_context, .image = image};
    if (storage) found.storage = *storage;

    if (header->tensors > (resident - sizeof *header) / sizeof(piq_tensor))
        return PIQ_ERROR_MALFORMED;
    for (uint32_t i = 0; i < header->tensors; i++) {
        const piq_tensor *tensor = &piq_tensors(&found)[i];
        if (!tensor_is_sound(&found, tensor)) return PIQ_ERROR_MALFORMED;
        if (piq_is_matrix(tensor) && !piq_window_groups(&found, tensor)) return PIQ_ERROR_STORAGE;
    }
    if (header->layers ? !model_is_sound(&found) : header->vocabulary || header->tokenizer)
        return PIQ_ERROR_MALFORMED;
    if (!ends_by(header->tokenizer, header->tokenizer_bytes, header->resident_lines))
        return PIQ_ERROR_MALFORMED;
    found.tokenizer = piq_line(&found, header->tokenizer);
    if (found.tokenizer)
        PIQ_TRY(piq_check_tokenizer(found.tokenizer, header->tokenizer_bytes, header->vocabulary));
    *model = found;
    return PIQ_OK;
}

static piq_status check_matrix(const piq_model *model, const piq_tensor *matrix,
                               const crc_table *table) {
    const uint32_t groups = piq_groups(matrix), window = piq_window_groups(model, matrix);
    uint32_t crc = 0;
    for (uint32_t first = 0; first < groups; first += window) {
        const uint32_t count = piq_min(window, groups - first);
        const uint8_t *data = piq_fetch_groups(model, matrix, first, count);
        if (!data) return PIQ_ERROR_STORAGE;
        crc = add_to_crc(table, crc, data, (size_t)count * piq_group_bytes(matrix));
    }
    return crc == matrix->checksum ? PIQ_OK : PIQ_ERROR_CHECKSUM;
}

piq_status piq_open(piq_model *model, const void *image, size_t bytes, const piq_storage *storage) {
    size_t resident;
    if (!model) return PIQ_ERROR_ARGUMENT;
    PIQ_TRY(check_size(image, bytes, !storage, &resident));
    const piq_header *header = image;
    const size_t unchecked = offsetof(piq_header, checksum) + sizeof header->checksum;
    crc_table table;
    make_crc_table(&table);
    if (add_to_crc(&table, 0, (const uint8_t *)image + unchecked, resident - unchecked) !=
        header->checksum)
        return PIQ_ERROR_CHECKSUM;

    piq_model found;
    PIQ_TRY(piq_attach(&found, image, bytes, storage));
    const piq_tensor *tensors = piq_tensors(&found);
    for (uint32_t i = 0; i < header->tensors; i++) {
        const bool tied =
            i == PIQ_MODEL_HEAD && !__builtin_memcmp(&tensors[i], tensors, sizeof *tensors);
        if (piq_is_matrix(&tensors[i]) && !tied) PIQ_TRY(check_matrix(&found, &tensors[i], &table));
    }
    *model = found;
    return PIQ_OK;
}

uint32_t piq_window_groups(const piq_model *model, const piq_tensor *matrix) {
    const size_t fit = model->storage.window_bytes / piq_group_bytes(matrix);
    return model->storage.fetch && fit < piq_groups(matrix) ? (uint32_t)fit : piq_groups(matrix);
}

const uint8_t *piq_fetch_groups(const piq_model *model, const piq_tensor *matrix, uint32_t first,
                                uint32_t count) {
    const size_t each = piq_group_bytes(matrix);
    const uint64_t offset = (uint64_t)matrix->data * PIQ_LINE_BYTES + (uint64_t)first * each;
    if (!model->storage.fetch) return model->image + offset;
    const uint8_t *data = model->storage.fetch(model->storage.user, offset, count * each);
    return (uintptr_t)data % 4 ? NULL : data;
}
