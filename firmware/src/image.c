/* Checks an image, so that nothing else has to. */
#include "image.h"

#include "tokenizer.h"

_Static_assert(sizeof(piq_header) == 4 * PIQ_LINE_BYTES, "the header is four lines");
_Static_assert(sizeof(piq_tensor) == PIQ_LINE_BYTES, "a tensor's record is a line");

static bool within(uint32_t value, uint32_t most) { return value >= 1 && value <= most; }

/* Whether that many bytes from `line` end by line `end`. Line 0 stands for none, and passes. */
static bool ends_by(uint32_t line, uint64_t bytes, uint32_t end) {
    return !line || (line <= end && bytes <= (uint64_t)(end - line) * PIQ_LINE_BYTES);
}

static bool page_table_is_sound(const piq_model *model) {
    const piq_header *header = piq_header_of(model);
    if (!header->pages) return true;
    if (!header->page_table ||
        !ends_by(header->page_table, (uint64_t)header->pages * sizeof(piq_page),
                 header->resident_lines))
        return false;
    uint32_t end = header->resident_lines;
    for (const piq_page *page = piq_pages(model); page < piq_pages(model) + header->pages; page++) {
        if (page->line < end || page->line > header->lines || page->lines > header->page_lines ||
            page->lines > header->lines - page->line)
            return false;
        end = page->line + page->lines;
    }
    return true;
}

/* Whether a tensor's pages hold its rows, of which each `unit` take `unit_bytes`. */
static bool pages_hold(const piq_model *model, const piq_tensor *tensor, uint32_t unit,
                       uint32_t unit_bytes) {
    const uint32_t count = piq_page_count(tensor);
    if (tensor->page_rows % unit || count > model->pages || tensor->data > model->pages - count)
        return false;
    for (uint32_t i = 0; i < count; i++)
        if ((uint64_t)piq_ceil_div(piq_rows_of_page(tensor, i), unit) * unit_bytes >
            (uint64_t)piq_pages(model)[tensor->data + i].lines * PIQ_LINE_BYTES)
            return false;
    return true;
}

static bool tensor_is_sound(const piq_model *model, const piq_tensor *tensor) {
    const uint32_t bits = tensor->bits, resident = piq_header_of(model)->resident_lines;
    const uint64_t rows = tensor->rows, columns = tensor->columns;
    if (bits == 0) return true;
    if (!rows || !within(tensor->columns, PIQ_MAX_COLUMNS)) return false;
    if (bits == PIQ_FLOAT_BITS && tensor->page_rows)
        return pages_hold(model, tensor, 1, 4 * tensor->columns);
    if (bits == PIQ_FLOAT_BITS)
        return tensor->data && ends_by(tensor->data, 4 * rows * columns, resident) &&
               ends_by(tensor->bias, 4 * columns, resident);
    const bool known =
        bits == 3 || bits == 4 || (!tensor->has_levels && (bits == 2 || bits == 6 || bits == 8));
    return known && rows <= PIQ_MAX_ROWS && tensor->offset >= -255 && tensor->offset <= 255 &&
           pages_hold(model, tensor, PIQ_GROUP_ROWS, piq_group_bytes(tensor)) &&
           ends_by(tensor->bias, 4 * rows, resident) &&
           ends_by(tensor->gain, 4 * columns, resident);
}

static bool is_matrix(const piq_tensor *tensor, uint32_t rows, uint32_t columns) {
    return piq_is_matrix(tensor) && tensor->rows == rows && tensor->columns == columns;
}

static bool is_array(const piq_tensor *tensor, uint32_t rows, uint32_t columns) {
    return tensor->bits == PIQ_FLOAT_BITS && tensor->rows == rows && tensor->columns == columns;
}

static bool is_norm(const piq_tensor *tensor, uint32_t width) {
    return is_array(tensor, 1, width) && !tensor->page_rows;
}

static bool is_norm_or_none(const piq_tensor *tensor, uint32_t width) {
    return !tensor->bits || is_norm(tensor, width);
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
    return projects && is_norm(&layer[PIQ_LAYER_ATTENTION_NORM], width) &&
           is_norm_or_none(&layer[PIQ_LAYER_QUERY_NORM], header->head_width) &&
           is_norm_or_none(&layer[PIQ_LAYER_KEY_NORM], header->head_width) &&
           is_norm_or_none(&layer[PIQ_LAYER_ATTENTION_SUB_NORM], queries) &&
           is_matrix(&layer[PIQ_LAYER_ATTENTION_OUTPUT], width, queries) &&
           is_norm(&layer[PIQ_LAYER_FEED_FORWARD_NORM], width) &&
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
           tensors[PIQ_MODEL_EMBEDDING].page_rows &&
           is_norm(&tensors[PIQ_MODEL_FINAL_NORM], header->width) &&
           (!positions->bits ||
            (is_array(positions, header->max_context, header->width) && positions->page_rows)) &&
           ends_by(header->rotary, 2 * header->head_width, header->resident_lines);
}

piq_status piq_measure(const void *image, size_t bytes, piq_sizes *sizes) {
    const piq_header *header = image;
    if (!image || !sizes) return PIQ_ERROR_ARGUMENT;
    if ((uintptr_t)image % 4) return PIQ_ERROR_MISALIGNED;
    if (bytes < sizeof header->magic || header->magic != PIQ_MAGIC) return PIQ_ERROR_NOT_AN_IMAGE;
    if (bytes < sizeof *header) return PIQ_ERROR_TRUNCATED;
    if (header->version != PIQ_VERSION) return PIQ_ERROR_VERSION;
    *sizes =
        (piq_sizes){(size_t)header->resident_lines * PIQ_LINE_BYTES,
                    (size_t)header->page_lines * PIQ_LINE_BYTES, header->pages, header->checksum};
    const bool sound = sizes->resident_bytes >= sizeof *header &&
                       sizes->resident_bytes / PIQ_LINE_BYTES == header->resident_lines &&
                       sizes->page_bytes / PIQ_LINE_BYTES == header->page_lines;
    return sound ? PIQ_OK : PIQ_ERROR_MALFORMED;
}

static piq_status check_size(const void *image, size_t bytes, bool whole, size_t *resident) {
    piq_sizes sizes;
    PIQ_TRY(piq_measure(image, bytes, &sizes));
    const piq_header *header = image;
    *resident = sizes.resident_bytes;
    const bool cut = bytes < *resident || (whole && bytes / PIQ_LINE_BYTES < header->lines);
    return cut ? PIQ_ERROR_TRUNCATED : PIQ_OK;
}

piq_status piq_attach(piq_model *model, const void *image, size_t bytes, piq_pager *pager) {
    size_t resident;
    if (!model) return PIQ_ERROR_ARGUMENT;
    PIQ_TRY(check_size(image, bytes, !pager, &resident));
    const piq_header *header = image;
    piq_model found = {.vocabulary = header->vocabulary,
                       .max_context = header->max_context,
                       .pages = header->pages,
                       .image = image,
                       .pager = pager};

    if (header->tensors > (resident - sizeof *header) / sizeof(piq_tensor) ||
        !page_table_is_sound(&found))
        return PIQ_ERROR_MALFORMED;
    for (uint32_t i = 0; i < header->tensors; i++)
        if (!tensor_is_sound(&found, &piq_tensors(&found)[i])) return PIQ_ERROR_MALFORMED;
    if (header->layers ? !model_is_sound(&found) : header->vocabulary || header->tokenizer)
        return PIQ_ERROR_MALFORMED;
    if (!ends_by(header->tokenizer, header->tokenizer_bytes, header->resident_lines))
        return PIQ_ERROR_MALFORMED;
    found.tokenizer = piq_line(&found, header->tokenizer);
    if (found.tokenizer)
        PIQ_TRY(piq_check_tokenizer(found.tokenizer, header->tokenizer_bytes, header->vocabulary));
    if (pager) PIQ_TRY(piq_ready_pager(&found));
    *model = found;
    return PIQ_OK;
}

piq_status piq_open(piq_model *model, const void *image, size_t bytes, piq_pager *pager) {
    size_t resident;
    if (!model) return PIQ_ERROR_ARGUMENT;
    if (pager) pager->failed_page = PIQ_NO_PAGE;
    PIQ_TRY(check_size(image, bytes, !pager, &resident));
    const piq_header *header = image;
    const size_t unchecked = offsetof(piq_header, checksum) + sizeof header->checksum;
    if (piq_checksum(pager, (const uint8_t *)image + unchecked, resident - unchecked) !=
        header->checksum)
        return PIQ_ERROR_CHECKSUM;

    piq_model found;
    PIQ_TRY(piq_attach(&found, image, bytes, pager));
    for (uint32_t i = 0; !pager && i < found.pages; i++) {
        const piq_page *page = &piq_pages(&found)[i];
        if (piq_crc32(piq_line(&found, page->line), piq_page_bytes(page)) != page->checksum)
            return PIQ_ERROR_CHECKSUM;
    }
    *model = found;
    return PIQ_OK;
}
