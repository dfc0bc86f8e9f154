/* piq-run: generates text on Linux and macOS, or tests itself against the reference. */
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "arguments.h"
#include "sha256.h"
#include "terminal.h"

typedef struct {
    const arguments *given;
    piq_session *session;
    piq_sha256 hash;
    unsigned prompt_tokens, tokens;
    double began, first_token, last_token;
    piq_terminal terminal;
} run;

static _Noreturn void fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    fputs("Error: ", stderr);
    vfprintf(stderr, format, values);
    fputs("\n", stderr);
    va_end(values);
    exit(1);
}

static void check(piq_status status) {
    if (status) fail("%s.", piq_status_text(status));
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static bool on_text(void *user, const char *text, size_t bytes) {
    run *self = user;
    if (!self->given->self_test) piq_show(&self->terminal, text, bytes);
    return fflush(stdout) == 0;
}

static void on_logits(void *user, const float *logits, uint32_t vocabulary) {
    run *self = user;
    self->last_token = now();
    if (!self->tokens++) {
        self->first_token = self->last_token;
        self->prompt_tokens = piq_position(self->session);
    }
    if (self->given->prints_hash || self->given->self_test)
        piq_sha256_add(&self->hash, logits, vocabulary * sizeof *logits);
}

static void generate(run *self, const piq_model *model) {
    piq_options options = self->given->options;
    piq_request request = self->given->request;
    size_t bytes;
    if (options.context > model->max_context)
        fail("this model takes a context of at most %u.", (unsigned)model->max_context);
    check(piq_arena_bytes(model, &options, &bytes));
    void *arena = malloc(bytes);
    if (!arena)
        fail("there is no memory for an arena of %zu bytes. Lower --context, or use --cache int8.",
             bytes);
    check(piq_start(&self->session, model, &options, arena, bytes));

    request.on_text = on_text;
    request.on_logits = on_logits;
    request.user = self;
    self->began = now();
    const piq_status status = piq_begin(self->session, &request);
    if (status == PIQ_ERROR_CONTEXT)
        fail("the prompt leaves no room in the context. Shorten it, or raise --context.");
    check(status);
    on_text(self, request.prompt, request.prompt_bytes);
    for (bool more = true; more;) check(piq_step(self->session, &more));
    free(arena);
}

/* The file has one line: the hash, the context that the greedy text fills, and the prompt. */
static void read_self_test(arguments *given, char hash[PIQ_SHA256_DIGITS + 1]) {
    static char prompt[256];
    unsigned context;
    FILE *file = fopen(given->self_test, "r");
    if (!file) fail("cannot read %s: %s.", given->self_test, strerror(errno));
    if (fscanf(file, "%64[0-9a-f] %8u %255[^\r\n]", hash, &context, prompt) != 3)
        fail("%s is no self-test. Use the one that `piq-hw firmware` wrote.", given->self_test);
    fclose(file);
    given->options.context = context;
    given->options.cache = PIQ_CACHE_FLOAT32;
    given->request = (piq_request){.prompt = prompt, .prompt_bytes = strlen(prompt)};
}

static void print_speed(const run *self, const char *kernels) {
    fprintf(stderr, "%u tokens", self->tokens);
    if (self->tokens > 1)
        fprintf(stderr, ", %.1f a second",
                (self->tokens - 1) / (self->last_token - self->first_token));
    fprintf(stderr, "; prompt of %u, %.1f a second; on %s, threads: %u.\n", self->prompt_tokens,
            self->prompt_tokens / (self->first_token - self->began), kernels,
            (unsigned)self->given->options.threads.count);
}

int main(int argc, char **argv) {
    arguments given = read_arguments(argc, argv);
    char expected[PIQ_SHA256_DIGITS + 1], found[PIQ_SHA256_DIGITS + 1];
    if (given.self_test) read_self_test(&given, expected);

    size_t bytes;
    piq_model model;
    const void *image = piq_posix_map(given.image, &bytes);
    if (!image) fail("cannot read %s: %s.", given.image, strerror(errno));
    const piq_status status = piq_open(&model, image, bytes, NULL);
    if (status) fail("%s: %s.", given.image, piq_status_text(status));

    run self = {.given = &given};
    generate(&self, &model);
    piq_sha256_text(self.hash, found);
    if (given.self_test && strcmp(found, expected))
        fail("the self-test failed: the logits are not the reference's.\n"
             "Check that it belongs to this image, and build without -ffast-math.");
    if (given.self_test) fputs("The self-test passed: the logits are the reference's.", stdout);
    piq_show(&self.terminal, "\n", 1);
    if (fflush(stdout) || ferror(stdout)) fail("cannot write the text: %s.", strerror(errno));
    print_speed(&self, given.options.kernels ? given.options.kernels : piq_kernels(0));
    if (given.prints_hash) fprintf(stderr, "logits_sha256 %s\n", found);
    return 0;
}
