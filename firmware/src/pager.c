/* Brings pages in from storage: one is used while the next is read. */
#include "image.h"

static piq_status fail(piq_pager *pager, uint32_t page, piq_status status) {
    pager->failed_page = page;
    return status;
}

static void start_read(const piq_model *model, uint32_t page, void *buffer) {
    const piq_page *record = &piq_pages(model)[page];
    model->pager->start(model->pager->user, (uint64_t)record->line * PIQ_LINE_BYTES, buffer,
                        piq_page_bytes(record));
}

static piq_status finish_read(const piq_model *model, uint32_t page) {
    piq_pager *pager = model->pager;
    const ptrdiff_t read = pager->wait(pager->user);
    if (read < 0) return fail(pager, page, PIQ_ERROR_STORAGE);
    const bool whole = (size_t)read == piq_page_bytes(&piq_pages(model)[page]);
    return whole ? PIQ_OK : fail(pager, page, PIQ_ERROR_TRUNCATED);
}

static piq_status check(const piq_model *model, uint32_t page, const void *data) {
    const piq_page *record = &piq_pages(model)[page];
    const bool sound = piq_checksum(model->pager, data, piq_page_bytes(record)) == record->checksum;
    return sound ? PIQ_OK : fail(model->pager, page, PIQ_ERROR_CHECKSUM);
}

static const void *pinned(const piq_pager *pager, uint32_t page) {
    return pager->pinned ? pager->pinned[page] : NULL;
}

static void start_into_spare(const piq_model *model, uint32_t page) {
    piq_pager *pager = model->pager;
    start_read(model, pager->state.reading = page, pager->buffers[pager->state.spare]);
}

static void drop_read(piq_pager *pager) {
    if (pager->state.reading != PIQ_NO_PAGE) pager->wait(pager->user);
    pager->state.reading = PIQ_NO_PAGE;
}

void piq_read_ahead_to(const piq_model *model, uint32_t end) {
    piq_pager *pager = model->pager;
    if (!pager) return;
    drop_read(pager);
    pager->state.next = 0;
    pager->state.end = end;
}

static void read_ahead(const piq_model *model, uint32_t after) {
    piq_pager *pager = model->pager;
    if (pager->state.reading != PIQ_NO_PAGE) return;
    uint32_t next = piq_max(pager->state.next, after + 1);
    while (next < pager->state.end && pinned(pager, next)) next++;
    pager->state.next = next;
    if (next < pager->state.end) start_into_spare(model, next);
}

piq_status piq_take_page(const piq_model *model, uint32_t page, const uint8_t **data) {
    piq_pager *pager = model->pager;
    *data = pager ? pinned(pager, page) : piq_line(model, piq_pages(model)[page].line);
    if (*data) {
        if (pager) read_ahead(model, page);
        return PIQ_OK;
    }
    if (pager->state.reading != page) {
        drop_read(pager);
        start_into_spare(model, page);
    }
    *data = pager->buffers[pager->state.spare];
    pager->state.spare ^= 1;
    pager->state.reading = PIQ_NO_PAGE;
    PIQ_TRY(finish_read(model, page));
    read_ahead(model, page);
    return check(model, page, *data);
}

size_t piq_pin_bytes(const piq_model *model, uint32_t page) {
    return model && page < model->pages ? piq_page_bytes(&piq_pages(model)[page]) : 0;
}

piq_status piq_pin(const piq_model *model, uint32_t page, void *memory, size_t bytes) {
    if (!model || !model->pager || !model->pager->pinned || page >= model->pages)
        return PIQ_ERROR_ARGUMENT;
    if (!memory || bytes < piq_pin_bytes(model, page)) return PIQ_ERROR_BUFFER;
    if ((uintptr_t)memory % 4) return PIQ_ERROR_MISALIGNED;
    model->pager->pinned[page] = NULL;
    start_read(model, page, memory);
    PIQ_TRY(finish_read(model, page));
    PIQ_TRY(check(model, page, memory));
    model->pager->pinned[page] = memory;
    return PIQ_OK;
}

piq_status piq_ready_pager(const piq_model *model) {
    piq_pager *pager = model->pager;
    if (!pager->start || !pager->wait) return PIQ_ERROR_ARGUMENT;
    if (!pager->buffers[0] || !pager->buffers[1] || pager->buffers[0] == pager->buffers[1] ||
        pager->buffer_bytes / PIQ_LINE_BYTES < piq_header_of(model)->page_lines)
        return PIQ_ERROR_BUFFER;
    if (((uintptr_t)pager->buffers[0] | (uintptr_t)pager->buffers[1]) % 4)
        return PIQ_ERROR_MISALIGNED;
    for (uint32_t page = 0; pager->pinned && page < model->pages; page++)
        pager->pinned[page] = NULL;
    pager->failed_page = pager->state.reading = PIQ_NO_PAGE;
    pager->state.spare = pager->state.end = 0;
    return PIQ_OK;
}
