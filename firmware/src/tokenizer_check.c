/* Proves that every index in the tables stays in bounds. Tables that are merely out of order
 * pass: they give other tokens, and do no harm. */
#include "tokenizer_parts.h"

#define CHARACTERS 0x110000u
#define ANY UINT32_MAX
#define MOST_TOKENS 0x40000000u

typedef struct {
    const uint8_t *end;
    bool sound;
} checker;

static bool lies_inside(const checker *self, const piq_array *array) {
    size_t room = (size_t)(self->end - (const uint8_t *)array);
    return array->offset % 4 == 0 && array->offset <= room &&
           array->count <= (room - array->offset) / array->width;
}

/* `count` numbers, each below `limit`. */
static void check(checker *self, const piq_array *array, uint32_t count, uint32_t limit) {
    self->sound = self->sound && (array->width == 2 || array->width == 4) &&
                  lies_inside(self, array) && (count == ANY || array->count == count);
    for (uint32_t i = 0; self->sound && i < array->count; i++)
        self->sound = piq_at(array, i) < limit;
}

/* Bounds of runs among `items`, each with `flags` low bits of another meaning. */
static void check_starts(checker *self, const piq_array *starts, uint32_t items, int flags) {
    check(self, starts, ANY, ANY);
    for (uint32_t i = 0, previous = 0; self->sound && i < starts->count; i++) {
        uint32_t start = piq_at(starts, i) >> flags;
        self->sound = previous <= start && start <= items;
        previous = start;
    }
}

static void check_map(checker *self, const piq_array *keys, uint32_t key_limit,
                      const piq_array *values, uint32_t value_limit) {
    check(self, keys, ANY, key_limit);
    check(self, values, keys->count, value_limit);
}

piq_status piq_check_tokenizer(const uint8_t *tables, size_t bytes, uint32_t vocabulary) {
    if (!tables) return PIQ_ERROR_ARGUMENT;
    if ((uintptr_t)tables % 4) return PIQ_ERROR_MISALIGNED;
    if (bytes < sizeof(piq_tokenizer)) return PIQ_ERROR_TRUNCATED;
    const piq_tokenizer *t = (const void *)tables;
    if (t->version != PIQ_TOKENIZER_VERSION) return PIQ_ERROR_VERSION;

    checker self = {tables + bytes, false};
    self.sound = vocabulary <= MOST_TOKENS && t->normalizer <= NORMALIZE_PREFIXED_SPACES &&
                 t->metaspace <= METASPACE_ALWAYS && t->splitter <= SPLIT_QWEN2 &&
                 t->text.width == 1 && lies_inside(&self, &t->text) &&
                 t->string_starts.count > vocabulary && t->merge_starts.count > vocabulary;
    check_starts(&self, &t->string_starts, t->text.count, 1);
    check(&self, &t->prefix, ANY, vocabulary);
    check(&self, &t->byte_tokens, 256, vocabulary + 1);
    check_map(&self, &t->characters, CHARACTERS, &t->character_tokens, vocabulary);

    check_starts(&self, &t->merge_starts, t->merge_rights.count, 0);
    check_map(&self, &t->merge_rights, vocabulary, &t->merge_ranks, t->merge_results.count);
    check(&self, &t->merge_results, ANY, vocabulary);

    const piq_lexicon *lexicons[] = {&t->raw_names, &t->normalized_names, &t->whole_words};
    for (size_t i = 0; i < sizeof lexicons / sizeof *lexicons; i++)
        check_map(&self, &lexicons[i]->strings, t->string_starts.count - 1, &lexicons[i]->tokens,
                  vocabulary);

    check_map(&self, &t->class_starts, CHARACTERS, &t->classes, 8);
    check_map(&self, &t->combining_starts, CHARACTERS, &t->combining_classes, 256);
    check_map(&self, &t->decomposed, CHARACTERS, &t->decomposed_parts, CHARACTERS);
    check_map(&self, &t->composed_firsts, CHARACTERS, &t->composed_seconds, CHARACTERS);
    check(&self, &t->composed, t->composed_firsts.count, CHARACTERS);
    return self.sound ? PIQ_OK : PIQ_ERROR_MALFORMED;
}
