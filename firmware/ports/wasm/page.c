/* What page/worker.js calls: one model and one session, with numbers for arguments. */
#include "../../programs/sha256.h"
#include "piq.h"

#define EXPORT(name) __attribute__((export_name(#name))) name

__attribute__((import_module("page"), import_name("on_text"))) void page_on_text(const char *text,
                                                                                 size_t bytes);

enum { PAGE_BYTES = 1 << 16 };

static piq_model model;
static piq_session *session;
static piq_sha256 hash;
static uint32_t tokens, prompt_tokens;
static bool more;

/* New memory, which is never given back; or NULL. */
void *EXPORT(reserve)(size_t bytes) {
    const size_t before = __builtin_wasm_memory_grow(0, bytes / PAGE_BYTES + 1);
    return before == SIZE_MAX ? NULL : (void *)(before * PAGE_BYTES);
}

piq_status EXPORT(open_image)(const void *image, size_t bytes) {
    return piq_open(&model, image, bytes, NULL);
}

piq_status EXPORT(start)(uint32_t context) {
    /* A small batch, so that Stop is heard soon while a prompt is read. */
    const piq_options options = {.context = context, .batch = 8};
    size_t bytes;
    const piq_status status = piq_arena_bytes(&model, &options, &bytes);
    return status ? status : piq_start(&session, &model, &options, reserve(bytes), bytes);
}

static bool on_text(void *user, const char *text, size_t bytes) {
    (void)user;
    page_on_text(text, bytes);
    return true;
}

static void on_logits(void *user, const float *logits, uint32_t vocabulary) {
    (void)user;
    if (!tokens++) prompt_tokens = piq_position(session);
    piq_sha256_add(&hash, logits, vocabulary * sizeof *logits);
}

piq_status EXPORT(begin)(const char *prompt, size_t bytes, uint32_t max_tokens, float temperature,
                         uint32_t top_k, float top_p, uint32_t seed) {
    const piq_request request = {
        .prompt = prompt,
        .prompt_bytes = bytes,
        .max_tokens = max_tokens,
        .sampling = {temperature, top_k, top_p, seed},
        .on_text = on_text,
        .on_logits = on_logits,
    };
    hash = (piq_sha256){0};
    tokens = prompt_tokens = 0;
    return piq_begin(session, &request);
}

piq_status EXPORT(step)(void) { return piq_step(session, &more); }
bool EXPORT(has_more)(void) { return more; }
uint32_t EXPORT(token_count)(void) { return tokens; }
uint32_t EXPORT(prompt_token_count)(void) { return prompt_tokens; }
bool EXPORT(is_too_long)(piq_status status) { return status == PIQ_ERROR_CONTEXT; }
const char *EXPORT(status_text)(piq_status status) { return piq_status_text(status); }

const char *EXPORT(logits_sha256)(void) {
    static char text[PIQ_SHA256_DIGITS + 1];
    piq_sha256_text(hash, text);
    return text;
}
