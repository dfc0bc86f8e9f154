/* Drives the C interface on the files `image` and `tokens` of its folder, with options given as
 * name=value. It writes logits or text, and on an error prints its cause and exits with 3. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"
#include "piq_posix.h"

static char **words;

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
    if (status) fputs(piq_status_text(status), stderr), exit(3);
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
    mock card = {0};
    card.image = guarded_file("image", &card.image_bytes);
    mock engine = card;

    size_t bytes = card.image_bytes, shift = option("image_shift");
    const piq_storage storage = mock_storage(&card, option("window"));
    if (option("window")) check(piq_resident_bytes(card.image, 256, &bytes));
    const void *image = memcpy((char *)guarded(bytes + shift) + shift, card.image, bytes);
    piq_model model;
    card.fails_at = option("opening_fails_at");
    check(piq_open(&model, image, bytes, option("window") ? &storage : NULL));
    card.calls = 0;
    card.fails_at = engine.fails_at = option("fails_at");

    const piq_options options = {
        .context = option("context"),
        .batch = option("batch"),
        .cache = (piq_cache)option("cache"),
        .kernels = text_option("kernels"),
        .threads = option("threads") ? piq_posix_threads(option("threads")) : (piq_threads){0},
        .accelerator = option("accelerator") ? mock_accelerator(&engine) : (piq_accelerator){0},
    };
    piq_session *session;
    check(piq_arena_bytes(&model, &options, &bytes));
    bytes -= option("arena_short");
    shift = option("arena_shift");
    check(piq_start(&session, &model, &options, (char *)guarded(bytes + shift) + shift, bytes));
    if (text_option("prompt")) generate(session);
    else feed(session, model.vocabulary);
    assert(!option("accelerator") || engine.calls);
    return 0;
}
