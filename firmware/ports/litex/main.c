/* Loads the model, tests itself, tells a story, and then continues each line that is typed. */
#include "../../programs/sha256.h"
#include "accelerator.h"
#include "board.h"

#define REWRITE "Write this folder's flash.bin."

static flash_contents contents;
static piq_model model;
static piq_session *session;

typedef struct {
    bool hashes, prints;
    piq_sha256 hash;
    uint32_t tokens, hashing_cycles;
} run;

static void check(piq_status status) {
    if (status) fail(piq_status_text(status), REWRITE);
}

static size_t length_of(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

/* The SDRAM is handed out once, from its start. */
static void *take(size_t bytes) {
    static size_t used;
    if (bytes > SYSTEM_SDRAM_BYTES - used) fail("the SDRAM is full", "Lower --context.");
    void *const start = (uint8_t *)SYSTEM_MAIN_RAM_ADDRESS + used;
    used += (bytes + 63) / 64 * 64;
    return start;
}

static void load_section(void *to, uint32_t offset, size_t bytes, uint32_t sum) {
    if (copy_from_flash(to, offset, bytes) != sum)
        fail("the model in the flash is damaged", REWRITE);
}

static void load(void) {
    static piq_fpga fpga;
    void *const weights =
        SYSTEM_WEIGHT_RAM_BYTES ? (void *)SYSTEM_WEIGHTS_ADDRESS : take(contents.weights_bytes);
    load_section(weights, contents.weights_offset, contents.weights_bytes, contents.weights_sum);
    if (!SYSTEM_WEIGHT_RAM_BYTES) write_back_cache();
    /* The driver reads its directory often, and the core does not cache the weights' RAM. */
    const size_t directory_bytes = ((const piq_fpga_header *)weights)->directory_bytes;
    void *const directory = __builtin_memcpy(take(directory_bytes), weights, directory_bytes);
    check(open_accelerator(&fpga, directory, directory_bytes));

    void *const image = take(contents.image_bytes);
    load_section(image, contents.image_offset, contents.image_bytes, contents.image_sum);
    check(piq_open(&model, image, contents.image_bytes, NULL));

    /* The accelerator takes one vector at a time, so a batch would only crowd the caches. */
    piq_options options = {
        .context = contents.context, .batch = 1, .accelerator = piq_fpga_accelerator(&fpga)};
    if (contents.uses_rounding_unit) options.accelerator.round = round_in_hardware;
    size_t bytes;
    check(piq_arena_bytes(&model, &options, &bytes));
    check(piq_start(&session, &model, &options, take(bytes), bytes));
}

/* A model can write control characters, which a terminal would obey. */
static bool on_text(void *user, const char *text, size_t bytes) {
    static uint8_t previous;
    for (size_t i = 0; ((run *)user)->prints && i < bytes; previous = (uint8_t)text[i++]) {
        const uint8_t byte = (uint8_t)text[i];
        const bool controls = byte == 0x7F || (byte < ' ' && byte != '\n' && byte != '\t') ||
                              (previous == 0xC2 && byte >= 0x80 && byte < 0xA0);
        print_byte(controls ? '?' : text[i]);
    }
    return true;
}

static void on_logits(void *user, const float *logits, uint32_t vocabulary) {
    run *self = user;
    const uint32_t began = cycle_count();
    if (self->hashes) piq_sha256_add(&self->hash, logits, vocabulary * sizeof *logits);
    self->hashing_cycles = cycle_count() - began;
    self->tokens++;
}

static piq_status begin(run *self, const char *prompt, uint32_t max_tokens) {
    const piq_request request = {.prompt = prompt,
                                 .prompt_bytes = length_of(prompt),
                                 .max_tokens = max_tokens,
                                 .on_text = on_text,
                                 .on_logits = on_logits,
                                 .user = self};
    return piq_begin(session, &request);
}

static void test_self(void) {
    run self = {.hashes = true};
    char hash[PIQ_SHA256_DIGITS + 1];
    check(begin(&self, contents.test_prompt, 1));
    for (bool more = true; more;) check(piq_step(session, &more));
    piq_sha256_text(self.hash, hash);
    if (__builtin_memcmp(hash, contents.test_hash, PIQ_SHA256_DIGITS))
        fail("the self-test failed: the logits are not the reference's", REWRITE);
    print("The self-test passed: the logits are the reference's.\n");
}

static void print_summary(const run *self, uint64_t decoding_cycles) {
    print("\n");
    print_number(self->tokens);
    print(" tokens");
    if (self->tokens > 1) {
        print(", ");
        print_number((uint32_t)(decoding_cycles / (self->tokens - 1)));
        print(" cycles each at ");
        print_number(SYSTEM_CLOCK_MHZ);
        print(" MHz");
    }
    print(".\n");
    if (!self->hashes) return;
    char hash[PIQ_SHA256_DIGITS + 1];
    piq_sha256_text(self->hash, hash);
    print("logits_sha256 ");
    print(hash);
    print("\n");
}

static void continue_text(const char *prompt) {
    run self = {.hashes = contents.prints_hash, .prints = true};
    uint64_t decoding_cycles = 0;
    const piq_status status = begin(&self, prompt, contents.max_tokens);
    if (status) {
        print("\nError: ");
        print(piq_status_text(status));
        print(".\n");
        return;
    }
    for (bool more = true; more;) {
        const uint32_t began = cycle_count();
        check(piq_step(session, &more));
        if (self.tokens > 1) decoding_cycles += cycle_count() - began - self.hashing_cycles;
    }
    print_summary(&self, decoding_cycles);
}

/* An empty line is skipped, as a terminal may end each with both CR and LF. */
static void read_line(char *line, size_t room) {
    size_t length = 0;
    for (char key; (key = read_key()), !length || (key != '\r' && key != '\n');) {
        if ((key == '\b' || key == 0x7F) && length) {
            while ((line[--length] & 0xC0) == 0x80 && length) continue;
            print("\b \b");
        } else if ((uint8_t)key >= ' ' && key != 0x7F && length + 1 < room) {
            print_byte(line[length++] = key);
        }
    }
    line[length] = 0;
}

int main(void) {
    copy_from_flash(&contents, 0, sizeof contents);
    load();
    test_self();
    print("> ");
    on_text(&(run){.prints = true}, contents.prompt, length_of(contents.prompt));
    for (;; read_line(contents.prompt, sizeof contents.prompt)) {
        continue_text(contents.prompt);
        print("> ");
    }
}
