/* Text to tokens and back: added tokens, then normalizing, then words, then merges. */
#include "tokenizer_parts.h"

#define NFC_GROWTH 3u /* the most, in bytes of UTF-8 */

typedef struct {
    const piq_tokenizer *tables;
    bool special;
    piq_tokens out;
} encoder;

/* `first` says that nothing comes before this part in the whole text. */
typedef piq_status stage(encoder *self, piq_text text, bool first, piq_scratch scratch);

static const piq_tokenizer *tables_of(const piq_model *model) {
    return (const void *)model->tokenizer;
}

static piq_text string_at(const piq_tokenizer *tables, uint32_t string) {
    const uint8_t *text = piq_array_bytes(&tables->text);
    return (piq_text){text + piq_at(&tables->string_starts, string) / 2,
                      text + piq_at(&tables->string_starts, string + 1) / 2};
}

static bool is_control(const piq_tokenizer *tables, uint32_t token) {
    return piq_at(&tables->string_starts, token) & 1;
}

/* -1 past the string's end. */
static int entry_byte(const piq_tokenizer *tables, const piq_lexicon *lexicon, uint32_t entry,
                      size_t depth) {
    piq_text string = string_at(tables, piq_at(&lexicon->strings, entry));
    return depth < (size_t)(string.end - string.start) ? string.start[depth] : -1;
}

static uint32_t first_entry_from(const piq_tokenizer *tables, const piq_lexicon *lexicon,
                                 uint32_t low, uint32_t high, size_t depth, int byte) {
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (entry_byte(tables, lexicon, middle, depth) < byte) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* The length of the longest entry that begins the text, or 0. */
static size_t longest_entry(const piq_tokenizer *tables, const piq_lexicon *lexicon, piq_text text,
                            uint32_t *token) {
    uint32_t low = 0, high = lexicon->strings.count;
    size_t longest = 0;
    for (size_t depth = 0; low < high && text.start + depth < text.end; depth++) {
        low = first_entry_from(tables, lexicon, low, high, depth, text.start[depth]);
        high = first_entry_from(tables, lexicon, low, high, depth, text.start[depth] + 1);
        if (low < high && entry_byte(tables, lexicon, low, depth + 1) < 0) {
            longest = depth + 1;
            *token = piq_at(&lexicon->tokens, low);
        }
    }
    return longest;
}

/* Gives the tokens that `names` finds, and hands the text between them to `rest`. */
static piq_status split_at_names(encoder *self, const piq_lexicon *names, stage *rest,
                                 piq_text text, bool first, piq_scratch scratch) {
    const piq_tokenizer *tables = self->tables;
    uint32_t count = names->strings.count;
    int lowest = count ? entry_byte(tables, names, 0, 0) : 256;
    int highest = count ? entry_byte(tables, names, count - 1, 0) : -1;
    for (const uint8_t *at = text.start; at < text.end;) {
        uint32_t token = 0;
        size_t length = 0;
        if (*at >= lowest && *at <= highest)
            length = longest_entry(tables, names, (piq_text){at, text.end}, &token);
        if (length && (self->special || !is_control(tables, token))) {
            piq_status status = PIQ_OK;
            if (at > text.start) status = rest(self, (piq_text){text.start, at}, first, scratch);
            if (status || (status = piq_add_token(&self->out, token))) return status;
            text.start = at + length;
            first = false;
        }
        at += length ? length : 1;
    }
    return text.start < text.end ? rest(self, text, first, scratch) : PIQ_OK;
}

static piq_status encode_word(encoder *self, piq_text word, piq_scratch scratch) {
    uint32_t token = 0;
    size_t length = longest_entry(self->tables, &self->tables->whole_words, word, &token);
    if (word.start + length == word.end) return piq_add_token(&self->out, token);
    return piq_merge_word(self->tables, word, scratch, &self->out);
}

static piq_status encode_words(encoder *self, piq_text text, bool first, piq_scratch scratch) {
    const piq_tokenizer *tables = self->tables;
    piq_status status = PIQ_OK;
    if (tables->metaspace != METASPACE_NONE) {
        bool prefixed = tables->metaspace == METASPACE_ALWAYS ||
                        (tables->metaspace == METASPACE_FIRST && first);
        piq_text rest = text;
        uint32_t character = piq_take_character(&rest);
        prefixed = prefixed && character != ' ' && character != tables->space_mark;
        status = piq_unmark_spaces(tables, prefixed, &text, &scratch);
    }
    while (!status && text.start < text.end) {
        const uint8_t *end = tables->splits_digits ? piq_digit_split_end(tables, text) : text.end;
        while (!status && text.start < end) {
            piq_text word = {text.start, piq_word_end(tables, (piq_text){text.start, end})};
            status = encode_word(self, word, scratch);
            text.start = word.end;
        }
    }
    return status;
}

static piq_status encode_raw(encoder *self, piq_text text, bool first, piq_scratch scratch) {
    const piq_tokenizer *tables = self->tables;
    piq_status status = PIQ_OK;
    if (tables->normalizer == NORMALIZE_NFC) {
        status = piq_compose(tables, &text, &scratch);
    } else if (tables->normalizer != NORMALIZE_NONE) {
        bool prefixed = tables->normalizer == NORMALIZE_PREFIXED_SPACES;
        status = piq_unmark_spaces(tables, prefixed, &text, &scratch);
    }
    if (status) return status;
    return split_at_names(self, &tables->normalized_names, encode_words, text, first, scratch);
}

static bool is_utf8(piq_text text) {
    while (text.start < text.end) {
        if (*text.start < 0x80) text.start++;
        else if (piq_take_character(&text) == PIQ_NOT_FOUND) return false;
    }
    return true;
}

size_t piq_encode_scratch_bytes(const piq_model *model, size_t text_bytes) {
    if (!model || !model->tokenizer) return 0;
    /* For each byte of the normalized text: itself and its symbol. */
    size_t each = 1 + PIQ_SCRATCH_WORDS_A_SYMBOL * sizeof(uint32_t);
    if (tables_of(model)->normalizer == NORMALIZE_NFC) each *= NFC_GROWTH;
    size_t spare = 2; /* for a space in front, and for alignment */
    return text_bytes < SIZE_MAX / each - spare ? (text_bytes + spare) * each : SIZE_MAX;
}

piq_status piq_encode(const piq_model *model, const char *text, size_t bytes, bool special,
                      uint32_t *tokens, size_t capacity, size_t *count, void *scratch,
                      size_t scratch_bytes) {
    if (!model || !count || (bytes && !text) || (capacity && !tokens) ||
        (scratch_bytes && !scratch))
        return PIQ_ERROR_ARGUMENT;
    *count = 0;
    if (!model->tokenizer) return PIQ_ERROR_NO_TOKENIZER;
    const uint8_t *start = (const uint8_t *)(bytes ? text : "");
    piq_text whole = {start, start + bytes};
    if (!is_utf8(whole)) return PIQ_ERROR_TEXT;

    uint32_t none = 0;
    piq_scratch room = {&none, &none};
    size_t skipped = (size_t)(-(uintptr_t)scratch % sizeof(uint32_t));
    if (scratch_bytes > skipped) {
        room.start = (void *)((uint8_t *)scratch + skipped);
        room.end = room.start + (scratch_bytes - skipped) / sizeof(uint32_t);
    }

    const piq_tokenizer *tables = tables_of(model);
    encoder self = {tables, special, {tokens, 0, capacity}};
    piq_status status = PIQ_OK;
    for (uint32_t i = 0; !status && i < tables->prefix.count; i++)
        status = piq_add_token(&self.out, piq_at(&tables->prefix, i));
    if (!status) status = split_at_names(&self, &tables->raw_names, encode_raw, whole, true, room);
    if (!status) *count = self.out.count;
    return status;
}

piq_status piq_decode(const piq_model *model, uint32_t token, bool starts_text, const char **text,
                      size_t *bytes) {
    if (!model || !text || !bytes) return PIQ_ERROR_ARGUMENT;
    if (!model->tokenizer) return PIQ_ERROR_NO_TOKENIZER;
    if (token >= model->vocabulary) return PIQ_ERROR_TOKEN;
    const piq_tokenizer *tables = tables_of(model);
    piq_text string = string_at(tables, token);
    if (starts_text && tables->strips_space && string.start < string.end && *string.start == ' ')
        string.start++;
    *text = (const char *)string.start;
    *bytes = (size_t)(string.end - string.start);
    return PIQ_OK;
}
