/* Loads the model, tests it against the reference, and then continues each line that is typed. */
#include <stdio.h>
#include <string.h>

#include "esp_timer.h"
#include "port.h"
#include "sdkconfig.h"
#include "sha256.h"
#include "terminal.h"

enum { LINE_BYTES = 1024 };

typedef struct {
    bool is_self_test;
    piq_sha256 first_logits;
    piq_terminal terminal;
    unsigned long prompt_tokens, tokens;
    int64_t began, first_token, last_token;
} answer;

static loaded_model loaded;

static bool between_pages(void *user) {
    (void)user;
    let_idle();
    return !escape_was_pressed();
}

static void on_logits(void *user, const float *logits, uint32_t vocabulary) {
    answer *self = user;
    self->last_token = esp_timer_get_time();
    if (self->tokens++) return;
    self->prompt_tokens = piq_position(loaded.session);
    if (self->is_self_test)
        piq_sha256_add(&self->first_logits, logits, vocabulary * sizeof *logits);
    self->first_token = esp_timer_get_time();
}

static bool on_text(void *user, const char *text, size_t bytes) {
    answer *self = user;
    if (!self->is_self_test) piq_show(&self->terminal, text, bytes);
    fflush(stdout);
    return true;
}

static double per_second(double count, int64_t microseconds) {
    return count * 1e6 / (double)(microseconds ? microseconds : 1);
}

static void print_traffic(const char *name, traffic read) {
    if (read.bytes)
        printf("; %s: %lu kB at %.1f MB/s", name, (unsigned long)(read.bytes / 1000),
               per_second((double)read.bytes, read.microseconds) / 1e6);
}

static void print_speed(const answer *self) {
    printf("\n%lu tokens", self->tokens);
    if (self->tokens > 1)
        printf(", %.3g a second",
               per_second((double)self->tokens - 1, self->last_token - self->first_token));
    if (self->tokens)
        printf("; prompt of %lu, %.3g a second", self->prompt_tokens,
               per_second((double)self->prompt_tokens, self->first_token - self->began));
    print_traffic("flash", take_traffic(IN_FLASH));
    print_traffic("card", take_traffic(ON_CARD));
    printf(".\n");
}

static piq_status generate(answer *self, piq_request request) {
    request.on_logits = on_logits;
    request.on_text = on_text;
    request.user = self;
    take_traffic(IN_FLASH);
    take_traffic(ON_CARD);
    self->began = esp_timer_get_time();
    return piq_generate(loaded.session, &request);
}

/* The first token is compared, and the second gives the speed. */
static bool passes_self_test(void) {
    answer test = {.is_self_test = true};
    char found[PIQ_SHA256_DIGITS + 1];
    printf("Running the self-test.\n");
    const piq_request request = {
        .prompt = plan.test_prompt, .prompt_bytes = strlen(plan.test_prompt), .max_tokens = 2};
    const piq_status status = generate(&test, request);
    if (status == PIQ_ERROR_STOPPED && !test.tokens) return printf("It was skipped.\n"), true;
    if (status != PIQ_ERROR_STOPPED && !succeeded(&loaded, status)) return false;
    piq_sha256_text(test.first_logits, found);
    if (strcmp(found, plan.test_sha256))
        return complain("the self-test failed: the logits are not the reference's.\n"
                        "Build with -ffp-contract=off and without -ffast-math.");
    printf("The self-test passed: the logits are the reference's.");
    print_speed(&test);
    return true;
}

static void continue_a_line(void) {
    static char line[LINE_BYTES];
    printf("\n> ");
    const size_t length = read_line(line, sizeof line);
    const piq_request request = {
        .prompt = line,
        .prompt_bytes = length,
        .max_tokens = CONFIG_PIQ_MAX_TOKENS,
        .sampling = {.temperature = CONFIG_PIQ_TEMPERATURE_PERCENT / 100.0f,
                     .seed = (uint32_t)esp_timer_get_time()},
    };
    answer reply = {0};
    if (length > sizeof line) {
        complain("the line is longer than %d bytes. Type a shorter one.", LINE_BYTES);
        return;
    }
    const piq_status status = generate(&reply, request);
    if (status == PIQ_ERROR_STOPPED || succeeded(&loaded, status)) print_speed(&reply);
}

void app_main(void) {
    printf("Loading the model, with a context of %lu tokens.\n",
           (unsigned long)plan.options.context);
    if (!load_model(&loaded, (piq_yield){between_pages, NULL}) || !passes_self_test()) return;
    printf("Type the start of a text, then Enter. Escape stops the model.\n");
    for (;;) continue_a_line();
}
