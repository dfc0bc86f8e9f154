/* The piq-hw runtime: quantized language models in freestanding C11.
 *
 * It allocates nothing and keeps no global state. From the C library it needs only memcpy,
 * memmove, memset and memcmp. Every build gives the same logits, to the bit. */
#ifndef PIQ_H
#define PIQ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    PIQ_OK,
    PIQ_ERROR_ARGUMENT,
    PIQ_ERROR_NOT_AN_IMAGE,
    PIQ_ERROR_VERSION,
    PIQ_ERROR_TRUNCATED,
    PIQ_ERROR_CHECKSUM,
    PIQ_ERROR_MALFORMED,
    PIQ_ERROR_MISALIGNED,
    PIQ_ERROR_ARENA,
    PIQ_ERROR_CONTEXT,
    PIQ_ERROR_EMPTY_PROMPT,
    PIQ_ERROR_TOKEN,
    PIQ_ERROR_TEXT,
    PIQ_ERROR_NO_TOKENIZER,
    PIQ_ERROR_KERNELS,
    PIQ_ERROR_ARITHMETIC,
    PIQ_ERROR_NOT_FINITE,
    PIQ_ERROR_STORAGE,
    PIQ_ERROR_ACCELERATOR,
    PIQ_ERROR_BUFFER,
    PIQ_ERROR_STOPPED,
    PIQ_ERROR_OTHER_MODEL
} piq_status;

/* One line that names the cause. */
const char *piq_status_text(piq_status status);

/* ---- Models ---- */

#define PIQ_NO_PAGE UINT32_MAX

/* Reads the pages of an image that is not all in memory. It serves one caller at a time. */
typedef struct {
    /* Begins to read those bytes of the image; it may also read them all. `wait` follows, on the
     * same thread, before the next read and before the runtime returns. */
    void (*start)(void *user, uint64_t offset, void *buffer, size_t bytes);
    /* Returns when that read has ended: the bytes that came, or -1 if it failed. */
    ptrdiff_t (*wait)(void *user);
    /* Optional: zlib's CRC-32, from a ROM or from hardware. */
    uint32_t (*crc32)(void *user, const void *data, size_t bytes);
    void *user;
    /* Each is aligned to 4 and holds a page. One is read while the other is used. */
    void *buffers[2];
    size_t buffer_bytes;
    /* For piq_pin, else NULL: room for a pointer to each page. */
    const void **pinned;

    /* After PIQ_ERROR_STORAGE, _TRUNCATED or _CHECKSUM, the page at fault, or PIQ_NO_PAGE. */
    uint32_t failed_page;
    struct {
        uint32_t reading, spare, next, end;
    } state; /* the runtime's own */
} piq_pager;

/* Filled by piq_open, and read-only after that. Any number of sessions may share it. */
typedef struct {
    uint32_t vocabulary, max_context, pages;
    const uint8_t *image;
    const uint8_t *tokenizer; /* NULL if the image has none */
    piq_pager *pager;
} piq_model;

typedef struct {
    size_t resident_bytes; /* the image's first part, which must stay in memory */
    size_t page_bytes;     /* the largest page */
    uint32_t pages;
    uint32_t checksum; /* of the resident part and so of every page: it names the image */
} piq_sizes;

/* From an image's first 256 bytes. */
piq_status piq_measure(const void *image, size_t bytes, piq_sizes *sizes);

/* Checks all of an image, which must be aligned to 4 (64 is faster) and outlive the model.
 * With a pager, which must outlive it too, `image` need only hold the resident part, and each page
 * is checked whenever it is read. */
piq_status piq_open(piq_model *model, const void *image, size_t bytes, piq_pager *pager);

/* Reads and checks a page now, into memory aligned to 4 where it is used from then on. */
size_t piq_pin_bytes(const piq_model *model, uint32_t page);
piq_status piq_pin(const piq_model *model, uint32_t page, void *memory, size_t bytes);

/* zlib's CRC-32 of whole, aligned words. */
uint32_t piq_crc32(const void *data, size_t bytes);

/* ---- Sessions ---- */

typedef void piq_task(void *job, uint32_t index, uint32_t thread);

typedef struct {
    /* Calls `task` once for each index below `tasks`, and returns when all have ended.
     * Calls that overlap must have different values of `thread`, each below `count`. */
    void (*run)(void *user, uint32_t count, piq_task *task, void *job, uint32_t tasks);
    uint32_t count;
    void *user;
    uint32_t least_weights; /* that are worth a task of their own; default 32,768 */
} piq_threads;

/* Writes each row's exact sum, rounded once to float, for matrix number `tensor`. More rows than
 * it has go on into the next matrices, which share its input. */
typedef bool piq_multiply_hook(void *user, uint32_t tensor, uint32_t rows, uint32_t columns,
                               const int8_t *activations, float *sums);

/* Weight products done elsewhere. */
typedef struct {
    piq_multiply_hook *multiply;
    void *user;
    /* Optional, beside `multiply`: takes `x` through the gains, unless NULL, and the Hadamard
     * transform, and rounds it. Gives the step. `activations` is aligned to 4 and has room for
     * whole words. Any of the session's threads may call it. */
    float (*round)(void *user, const float *x, const float *gains, bool hadamard, uint32_t columns,
                   int8_t *activations);
    /* Of the .piq file that its weights came from. Unless it is 0, it must be the image's. */
    uint32_t fingerprint;
} piq_accelerator;

/* The last four keep 4 or 3 bits of each value, on an even grid or on Lloyd-Max's levels. */
typedef enum {
    PIQ_CACHE_FLOAT32,
    PIQ_CACHE_INT8,
    PIQ_CACHE_PIQ4,
    PIQ_CACHE_PIQ3,
    PIQ_CACHE_LLOYD4,
    PIQ_CACHE_LLOYD3,
} piq_cache;

typedef struct {
    /* Runs on the caller's thread after each page. False gives PIQ_ERROR_STOPPED. */
    bool (*call)(void *user);
    void *user;
} piq_yield;

/* Zero is a default for every field. */
typedef struct {
    uint32_t context; /* tokens; the default is 512 or the model's most */
    uint32_t batch;   /* tokens of a prompt that share one pass over the weights; default 32 */
    piq_cache cache;
    const char *kernels; /* a name from piq_kernels; the default is the fastest */
    piq_threads threads;
    piq_accelerator accelerator;
    piq_yield yield;
    /* A second block, for slower memory: it takes the cache, the logits and the float vectors out
     * of the arena. Like the arena, it may have any alignment and contents. */
    void *bulk;
    size_t bulk_bytes;
    /* The most of the arena that the rv32 kernels take for tables, which speed up 2-bit matrices
     * and need 128 bytes a column; default 192 KiB. */
    size_t table_bytes;
} piq_options;

/* The names of the kernels that this CPU runs, the fastest first; NULL past the last. */
const char *piq_kernels(uint32_t index);

/* One sequence and its key-value cache. It lives in its arena, and needs no closing. */
typedef struct piq_session piq_session;

/* The size that `options.bulk` needs. The arena's depends on whether that is set. */
piq_status piq_bulk_bytes(const piq_model *model, const piq_options *options, size_t *bytes);
piq_status piq_arena_bytes(const piq_model *model, const piq_options *options, size_t *bytes);

/* `options` may be NULL. The arena may have any alignment and contents. */
piq_status piq_start(piq_session **session, const piq_model *model, const piq_options *options,
                     void *arena, size_t bytes);

/* Appends tokens, and writes the logits [outputs][vocabulary] of the last `outputs` of them.
 * After an error the session is as it was before. */
piq_status piq_feed(piq_session *session, const uint32_t *tokens, size_t count, float *logits,
                    size_t outputs);

/* The number of tokens that the session holds. */
uint32_t piq_position(const piq_session *session);

/* Forgets all tokens. */
void piq_reset(piq_session *session);

/* Keeps only the first `position` tokens, so that another ending can follow them. */
piq_status piq_rewind(piq_session *session, uint32_t position);

/* y = matrix number `tensor` of the image, times x. */
piq_status piq_multiply(piq_session *session, uint32_t tensor, const float *x, float *y);

/* ---- Text ---- */

/* The scratch space that is enough for any text of this length. */
size_t piq_encode_scratch_bytes(const piq_model *model, size_t text_bytes);

/* UTF-8 to tokens, with those that the tokenizer puts first. A name such as <s> is plain text
 * unless `special`. More tokens than `capacity` give PIQ_ERROR_CONTEXT, and scratch space that
 * is too small for this text gives PIQ_ERROR_ARENA. */
piq_status piq_encode(const piq_model *model, const char *text, size_t bytes, bool special,
                      uint32_t *tokens, size_t capacity, size_t *count, void *scratch,
                      size_t scratch_bytes);

/* A token's bytes, which lie in the image and may be part of a character; none for a control
 * token. `starts_text` says that no token with bytes came before it. */
piq_status piq_decode(const piq_model *model, uint32_t token, bool starts_text, const char **text,
                      size_t *bytes);

/* ---- Generating ---- */

/* Zero is a default for every field. */
typedef struct {
    float temperature; /* 0 takes the likeliest token */
    uint32_t top_k;    /* 0 sets no limit */
    float top_p;       /* 0 or 1 sets no limit */
    uint32_t seed;
} piq_sampling;

/* Chooses generated token number `index`, and overwrites the logits. */
piq_status piq_sample(const piq_session *session, float *logits, const piq_sampling *sampling,
                      uint32_t index, uint32_t *token);

/* Whether the model ends its text with this token. */
bool piq_is_stop(const piq_model *model, uint32_t token);

typedef struct {
    const char *prompt; /* UTF-8; an empty one begins from the model's start token */
    size_t prompt_bytes;
    bool special;
    uint32_t max_tokens; /* 0 goes on until a stop token or the end of the context */
    piq_sampling sampling;
    /* Gets each token's bytes, as piq_decode gives them. Returning false stops the text. */
    bool (*on_text)(void *user, const char *text, size_t bytes);
    /* Optional: sees each step's logits before they are sampled. */
    void (*on_logits)(void *user, const float *logits, uint32_t vocabulary);
    void *user;
} piq_request;

/* Forgets all tokens, and continues the prompt. */
piq_status piq_generate(piq_session *session, const piq_request *request);

/* The same in steps, for an event loop. After piq_begin, which copies the request and reads its
 * prompt, call piq_step while it sets `more`. A step is a batch of the prompt, or a token. */
piq_status piq_begin(piq_session *session, const piq_request *request);
piq_status piq_step(piq_session *session, bool *more);

#ifdef __cplusplus
}
#endif

#endif
