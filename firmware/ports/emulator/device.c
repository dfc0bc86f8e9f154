/* The runtime as the emulator runs it. The host calls these functions, and answers `ecall`. */
#include "piq.h"

#define ENTRY __attribute__((used, retain))

/* In the order of Services in piq_hw/runtime/rv32/device.py. */
enum { START_READ, WAIT_FOR_READ, ON_CORE, JOIN_CORES, TEXT };

static uint32_t ask(uint32_t service, uint32_t first, uint32_t second, uint32_t third) {
    register uint32_t a0 __asm__("a0") = first, a1 __asm__("a1") = second, a2 __asm__("a2") = third;
    register uint32_t a7 __asm__("a7") = service;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
    return a0;
}

static void start_read(void *user, uint64_t offset, void *buffer, size_t bytes) {
    (void)user;
    ask(START_READ, (uint32_t)(offset / 64), (uintptr_t)buffer, bytes);
}

static ptrdiff_t wait_for_read(void *user) {
    (void)user;
    return (int32_t)ask(WAIT_FOR_READ, 0, 0, 0);
}

/* The cores take turns. The host notes how long each works. */
static void run_tasks(void *user, uint32_t count, piq_task *task, void *job, uint32_t tasks) {
    (void)user;
    for (uint32_t index = 0; index < tasks; index++) {
        ask(ON_CORE, index % count, 0, 0);
        task(job, index, index % count);
    }
    ask(JOIN_CORES, 0, 0, 0);
}

static bool go_on(void *user) {
    (void)user;
    return true;
}

static bool give_text(void *user, const char *text, size_t bytes) {
    (void)user;
    return ask(TEXT, (uintptr_t)text, bytes, 0);
}

static piq_pager pager;
static piq_model model;
static piq_options options;
static piq_session *session;

/* Without buffers, the whole image is in memory. */
ENTRY piq_status device_open(const void *image, size_t bytes, void *first_buffer,
                             void *second_buffer, size_t buffer_bytes, const void **pinned) {
    pager = (piq_pager){.start = start_read,
                        .wait = wait_for_read,
                        .buffers = {first_buffer, second_buffer},
                        .buffer_bytes = buffer_bytes,
                        .pinned = pinned,
                        .failed_page = PIQ_NO_PAGE};
    return piq_open(&model, image, bytes, first_buffer ? &pager : NULL);
}

ENTRY piq_status device_pin(uint32_t page, void *memory, size_t bytes) {
    return piq_pin(&model, page, memory, bytes);
}

ENTRY uint32_t device_failed_page(void) { return pager.failed_page; }

ENTRY void device_choose(uint32_t context, uint32_t batch, piq_cache cache, uint32_t cores,
                         uint32_t least_weights, size_t table_bytes) {
    options = (piq_options){
        .context = context,
        .batch = batch,
        .cache = cache,
        .threads = {.run = run_tasks, .count = cores, .least_weights = least_weights},
        .yield = {.call = go_on},
        .table_bytes = table_bytes,
    };
}

ENTRY piq_status device_start(void *arena, size_t arena_bytes, void *bulk, size_t bulk_bytes) {
    options.bulk = bulk;
    options.bulk_bytes = bulk_bytes;
    return piq_start(&session, &model, &options, arena, arena_bytes);
}

ENTRY piq_status device_feed(const uint32_t *tokens, size_t count, float *logits, size_t outputs) {
    return piq_feed(session, tokens, count, logits, outputs);
}

ENTRY void device_reset(void) { piq_reset(session); }

ENTRY piq_status device_multiply(uint32_t tensor, const float *x, float *y) {
    return piq_multiply(session, tensor, x, y);
}

ENTRY piq_status device_choose_token(float *logits, uint32_t *token) {
    return piq_sample(session, logits, &(piq_sampling){0}, 0, token);
}

ENTRY piq_status device_generate(const char *prompt, size_t bytes, uint32_t max_tokens,
                                 const piq_sampling *sampling) {
    return piq_generate(session, &(piq_request){.prompt = prompt,
                                                .prompt_bytes = bytes,
                                                .max_tokens = max_tokens,
                                                .sampling = *sampling,
                                                .on_text = give_text});
}

ENTRY const char *device_status_text(piq_status status) { return piq_status_text(status); }
