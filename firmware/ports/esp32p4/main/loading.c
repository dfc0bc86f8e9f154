/* Carries the plan out: takes the memory, opens the image, and pins pages. */
#include <stdio.h>

#include "esp_heap_caps.h"
#include "port.h"

enum { ALIGNMENT = 128, FIRST_SECTOR_BYTES = 512, LEFT_TO_THE_SYSTEM = 16384 };

static const uint32_t capabilities[] = {
    [IN_RAM] = MALLOC_CAP_INTERNAL | MALLOC_CAP_DMA,
    [IN_PSRAM] = MALLOC_CAP_SPIRAM,
};

static void *allocate_in(place where, size_t bytes) {
    if (where == IN_RAM &&
        heap_caps_get_free_size(capabilities[where]) < bytes + LEFT_TO_THE_SYSTEM)
        return NULL;
    return heap_caps_aligned_alloc(ALIGNMENT, bytes, capabilities[where]);
}

/* Where the plan says; or in the other RAM, if that heap is smaller or in more pieces. */
static void *allocate(place where, size_t bytes) {
    void *memory = allocate_in(where, bytes);
    return memory ? memory : allocate_in(where == IN_RAM ? IN_PSRAM : IN_RAM, bytes);
}

static bool lacks_memory(size_t bytes) {
    return complain("there is no free block of %lu bytes. "
                    "Write the firmware again with this board's --psram, or a lower --context.",
                    (unsigned long)bytes);
}

bool succeeded(loaded_model *loaded, piq_status status) {
    const uint32_t page = loaded->pager.failed_page;
    loaded->pager.failed_page = PIQ_NO_PAGE;
    if (status == PIQ_OK) return true;
    if (page == PIQ_NO_PAGE) return complain("%s.", piq_status_text(status));
    const bool in_flash = page >= plan.first_flash_page;
    return complain("page %lu: %s. %s", (unsigned long)page, piq_status_text(status),
                    in_flash ? "Run `idf.py flash` again." : "Copy model.piqi to the card again.");
}

static bool read_start(piq_pager *pager, void *buffer, size_t bytes) {
    pager->start(pager->user, 0, buffer, bytes);
    return pager->wait(pager->user) == (ptrdiff_t)bytes ||
           complain("cannot read the start of model.piqi. Copy or flash it again.");
}

static bool open_image(loaded_model *loaded, void *resident, size_t bytes) {
    piq_sizes sizes;
    if (!read_start(&loaded->pager, resident, FIRST_SECTOR_BYTES) ||
        !succeeded(loaded, piq_measure(resident, FIRST_SECTOR_BYTES, &sizes)))
        return false;
    if (sizes.checksum != plan.checksum)
        return complain("this model.piqi belongs to other firmware. "
                        "Copy or flash the one in this program's folder.");
    const size_t table_bytes = plan.page_count * sizeof *loaded->pager.pinned;
    loaded->pager.pinned = allocate(IN_PSRAM, table_bytes);
    if (!loaded->pager.pinned) return lacks_memory(table_bytes);
    return read_start(&loaded->pager, resident, bytes) &&
           succeeded(loaded, piq_open(&loaded->model, resident, bytes, &loaded->pager));
}

/* A page that finds no room stays in storage, and the model only runs slower. */
static bool pin_pages(loaded_model *loaded) {
    unsigned long planned = 0, pinned = 0;
    for (uint32_t page = 0; page < plan.page_count; page++) {
        const place where = (place)plan.pages[page];
        if (where != IN_RAM && where != IN_PSRAM) continue;
        const size_t bytes = piq_pin_bytes(&loaded->model, page);
        void *memory = allocate(where, bytes);
        planned++;
        if (!memory) continue;
        if (!succeeded(loaded, piq_pin(&loaded->model, page, memory, bytes))) return false;
        pinned++;
        let_idle();
    }
    printf("Pinned %lu of %lu pages; the plan has %lu.\n", pinned, (unsigned long)plan.page_count,
           planned);
    return true;
}

bool load_model(loaded_model *loaded, piq_yield yield) {
    piq_options options = plan.options;
    void *memory[BLOCKS];
    size_t bytes[BLOCKS];
    loaded->pager.failed_page = PIQ_NO_PAGE;
    if (!open_storage(&loaded->pager) || !share_cores(&options.threads)) return false;
    for (int i = 0; i < BLOCKS; i++) {
        const block_name name = plan.blocks[i].name;
        bytes[name] = plan.blocks[i].bytes;
        memory[name] = allocate(plan.blocks[i].where, bytes[name]);
        if (!memory[name]) return lacks_memory(bytes[name]);
    }
    loaded->pager.buffers[0] = memory[BUFFER_0];
    loaded->pager.buffers[1] = memory[BUFFER_1];
    loaded->pager.buffer_bytes = bytes[BUFFER_0];
    options.bulk = memory[BULK];
    options.bulk_bytes = bytes[BULK];
    options.yield = yield;
    return open_image(loaded, memory[RESIDENT], bytes[RESIDENT]) &&
           succeeded(loaded, piq_start(&loaded->session, &loaded->model, &options, memory[ARENA],
                                       bytes[ARENA])) &&
           pin_pages(loaded);
}
