/* What the tokenizer's files share. docs/tokenizer.md describes the tables, and
 * piq_hw/inference/c_tokenizer/tables.py writes them. */
#ifndef PIQ_TOKENIZER_PARTS_H
#define PIQ_TOKENIZER_PARTS_H

#include "tokenizer.h"

#define PIQ_TOKENIZER_VERSION 1u
#define PIQ_NOT_FOUND UINT32_MAX

enum { NORMALIZE_NONE, NORMALIZE_NFC, NORMALIZE_SPACES, NORMALIZE_PREFIXED_SPACES };
enum { METASPACE_NONE, METASPACE_NEVER, METASPACE_FIRST, METASPACE_ALWAYS };
enum { SPLIT_NONE, SPLIT_SPACES, SPLIT_SPACE_RUNS, SPLIT_GPT2, SPLIT_LLAMA3, SPLIT_QWEN2 };

/* Numbers of `width` bytes each, `offset` bytes from the start of this struct. */
typedef struct {
    uint32_t offset, count, width;
} piq_array;

/* Strings to look for, in the order of their bytes, and the token of each. */
typedef struct {
    piq_array strings, tokens;
} piq_lexicon;

typedef struct {
    uint32_t version;
    uint32_t normalizer, metaspace, space_mark, splitter, splits_digits, strips_space;
    piq_array text, string_starts, prefix;
    piq_array byte_tokens, characters, character_tokens;
    piq_array merge_starts, merge_rights, merge_ranks, merge_results;
    piq_lexicon raw_names, normalized_names, whole_words;
    piq_array class_starts, classes;
    piq_array combining_starts, combining_classes;
    piq_array decomposed, decomposed_parts;
    piq_array composed_firsts, composed_seconds, composed;
} piq_tokenizer;

typedef struct {
    const uint8_t *start, *end;
} piq_text;

/* Free memory, aligned to 4 at both ends. It is passed by value, which frees what a call took. */
typedef struct {
    uint32_t *start, *end;
} piq_scratch;

typedef struct {
    uint32_t *tokens;
    size_t count, capacity;
} piq_tokens;

static inline const uint8_t *piq_array_bytes(const piq_array *array) {
    return (const uint8_t *)array + array->offset;
}

static inline uint32_t piq_at(const piq_array *array, uint32_t index) {
    const void *items = piq_array_bytes(array);
    return array->width == 2 ? ((const uint16_t *)items)[index] : ((const uint32_t *)items)[index];
}

/* The first index from `low` whose number is `value` or more; `high` if there is none. */
static inline uint32_t piq_lower_bound(const piq_array *array, uint32_t low, uint32_t high,
                                       uint32_t value) {
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (piq_at(array, middle) < value) low = middle + 1;
        else high = middle;
    }
    return low;
}

static inline uint32_t piq_index_of(const piq_array *array, uint32_t low, uint32_t high,
                                    uint32_t value) {
    uint32_t index = piq_lower_bound(array, low, high, value);
    return index < high && piq_at(array, index) == value ? index : PIQ_NOT_FOUND;
}

static inline piq_status piq_add_token(piq_tokens *out, uint32_t token) {
    if (out->count == out->capacity) return PIQ_ERROR_CONTEXT;
    out->tokens[out->count++] = token;
    return PIQ_OK;
}

/* tokenizer_unicode.c */

/* Takes a character from text that is not empty; or one byte, giving PIQ_NOT_FOUND. */
uint32_t piq_take_character(piq_text *text);
/* The value of the range that holds a character. */
uint32_t piq_property(const piq_array *starts, const piq_array *values, uint32_t character);
/* Both point `text` at a rewritten copy, which they take from `scratch`. */
piq_status piq_compose(const piq_tokenizer *tables, piq_text *text, piq_scratch *scratch);
piq_status piq_unmark_spaces(const piq_tokenizer *tables, bool prefixed, piq_text *text,
                             piq_scratch *scratch);

/* tokenizer_words.c: where the first part of a text that is not empty ends. */

const uint8_t *piq_digit_split_end(const piq_tokenizer *tables, piq_text text);
const uint8_t *piq_word_end(const piq_tokenizer *tables, piq_text text);

/* tokenizer_merges.c */

#define PIQ_SCRATCH_WORDS_A_SYMBOL 3u
piq_status piq_merge_word(const piq_tokenizer *tables, piq_text word, piq_scratch scratch,
                          piq_tokens *out);

#endif
