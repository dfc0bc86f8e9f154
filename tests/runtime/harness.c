/* Drives the C interface on the files `image` and `tokens` of its folder, with options given as
 * name=value. It writes logits or text, and on an error prints its cause and exits with 3. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"
#include "piq_posix.h"

static char **words;
static mock card;
static piq_pager pager = {.failed_page = PIQ_NO_PAGE};

static const char *text_option(const char *name) {
    const size_t length = strlen(name);
    for (char **word = words; *word; word++)
        if (!strncmp(*word, name, length) && (*word)[length] == '=') return *word + length + 1;
    return NULL;
}

static uint32_t option(const char *name) {
    return text_option(name) ? (uint32_t)atol(text_option(name)) : 0;
}

static void check(piq_status status) {
    assert(!card.buffer);
    if (!status) return;
    if (pager.failed_page != PIQ_NO_PAGE) fprintf(stderr, "page %u: ", (unsigned)pager.failed_page);
    fputs(piq_status_text(status), stderr);
    exit(3);
}

static bool on_yield(void *left) {
    if (card.logs) fputs("yield\n", stderr);
    return --*(uint32_t *)left;
}

static uint32_t logged_crc32(void *user, const void *data, size_t bytes) {
    assert(user == &card);
    if (card.logs) fputs("check\n", stderr);
    return plain_crc32(data, bytes);
}

static void *shifted(size_t bytes, const char *shift) {
    return (char *)guarded(bytes + option(shift)) + option(shift);
}

/* With `paged`, only the resident part is in memory, and one page in `pin_every`. */
static void open_image(piq_model *model) {
    piq_sizes sizes = {.resident_bytes = card.image_bytes};
    if (option("paged")) {
        check(piq_measure(card.image, 256, &sizes));
        pager = mock_pager(&card, sizes.page_bytes - option("buffer_short"));
        pager.buffers[1] = shifted(pager.buffer_bytes, "buffer_shift");
        if (option("own_crc")) pager.crc32 = logged_crc32;
        if (option("pin_every")) pager.pinned = guarded(sizes.pages * sizeof *pager.pinned);
    }
    const size_t bytes = sizes.resident_bytes;
    const void *image = memcpy(shifted(bytes, "image_shift"), card.image, bytes);
    check(piq_open(model, image, bytes, option("paged") ? &pager : NULL));
    for (uint32_t page = 0; pager.pinned && page < sizes.pages; page += option("pin_every")) {
        const size_t size = piq_pin_bytes(model, page) - option("pin_short");
        check(piq_pin(model, page, shifted(size, "pin_shift"), size));
    }
}

static bool print(void *left, const char *text, size_t bytes) {
    fwrite(text, 1, bytes, stdout);
    return --*(uint32_t *)left;
}

static void generate(piq_session *session) {
    const char *prompt = text_option("prompt");
    uint32_t left = option("stop_after");
    const piq_request request = {
        .prompt = guarded_copy(prompt, strlen(prompt)),
        .prompt_bytes = strlen(prompt),
        .max_tokens = option("max_tokens"),
        .sampling = {(float)option("temperature"), option("top_k"), 0, option("seed")},
        .on_text = print,
        .user = &left,
    };
    check(piq_generate(session, &request));
}

/* All but three tokens at once, then one by one. With `retry`, each feed may fail once. */
static void feed(piq_session *session, size_t vocabulary) {
    size_t bytes;
    const uint32_t *tokens = guarded_file("tokens", &bytes);
    const size_t count = bytes / sizeof *tokens;
    float *logits = guarded(count * vocabulary * sizeof *logits);
    for (size_t done = 0, piece = count - 3; done < count; done += piece, piece = 1) {
        piq_status status =
            piq_feed(session, tokens + done, piece, logits + done * vocabulary, piece);
        if (status && option("retry")) {
            fputs("retried", stderr);
            status = piq_feed(session, tokens + done, piece, logits + done * vocabulary, piece);
        }
        check(status);
    }
    assert(piq_position(session) == count);
    fwrite(logits, sizeof *logits, count * vocabulary, stdout);
}

static void run_each_damage(void) {
    size_t bytes, all, each = option("damage");
    const uint8_t *image = piq_posix_map("image", &bytes), *edits = piq_posix_map("edits", &all);
    for (size_t at = 0; at < all; at += each)
        puts(piq_status_text(run_damaged(image, bytes, edits + at, each)));
}

int main(int argc, char **argv) {
    words = argv + (argc > 0);
    if (option("damage")) return run_each_damage(), 0;
    guard_the_start = option("guard_the_start");
    card.image = guarded_file("image", &card.image_bytes);
    card.fails_at = option("fails_at");
    card.fault = (mock_fault)option("fault");
    card.logs = option("log");
    mock engine = card;
    if (text_option("weights"))
        engine.image = guarded_file(text_option("weights"), &engine.image_bytes);
    piq_model model;
    open_image(&model);

    uint32_t yields_left = option("stop_at");
    piq_options options = {
        .yield = {on_yield, &yields_left},
        .context = option("context"),
        .batch = option("batch"),
        .cache = (piq_cache)option("cache"),
        .kernels = text_option("kernels"),
        .threads = option("threads") ? piq_posix_threads(option("threads")) : (piq_threads){0},
        .accelerator = option("accelerator") ? mock_accelerator(&engine, option("rounds"))
                                             : (piq_accelerator){0},
    };
    options.accelerator.fingerprint = option("fingerprint");
    options.threads.least_weights = option("least_weights");
    if (option("bulk")) {
        check(piq_bulk_bytes(&model, &options, &options.bulk_bytes));
        options.bulk_bytes -= option("bulk_short");
        options.bulk = shifted(options.bulk_bytes, "arena_shift");
    }
    piq_session *session;
    size_t bytes;
    check(piq_arena_bytes(&model, &options, &bytes));
    bytes -= option("arena_short");
    check(piq_start(&session, &model, &options, shifted(bytes, "arena_shift"), bytes));
    if (text_option("prompt")) generate(session);
    else feed(session, model.vocabulary);
    assert(!option("accelerator") || engine.calls);
    assert(!option("rounds") || engine.roundings);
    return 0;
}
