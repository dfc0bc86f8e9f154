/* Usage: tokenizer_fuzz TABLES TEXT VOCABULARY ROUNDS
 *
 * Damages the tables and the text, and uses whatever piq_check_tokenizer accepts. Each buffer is
 * allocated at its exact size, so that the sanitizers see any step outside it. Prints how many
 * tables were refused, how many were accepted, how many texts were encoded, and a hash of the
 * tokens. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tokenizer_parts.h"

#define REQUIRE(fact) ((fact) ? (void)0 : (fprintf(stderr, "error: %s\n", #fact), abort()))

static uint32_t hash;

static uint32_t below(size_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return limit ? (uint32_t)((state >> 32) % limit) : 0;
}

static uint8_t *copy_of(const uint8_t *data, size_t bytes) {
    return memcpy(malloc(bytes ? bytes : 1), data, bytes);
}

static uint8_t *read_file(const char *path, size_t *bytes) {
    static uint8_t data[1 << 22];
    FILE *file = fopen(path, "rb");
    REQUIRE(file);
    *bytes = fread(data, 1, sizeof data, file);
    fclose(file);
    return copy_of(data, *bytes);
}

static uint32_t changed(uint32_t old, uint32_t vocabulary) {
    uint32_t any = below(UINT32_MAX);
    uint32_t choices[] = {0,          any % 8,    old + 1,          old - 1,
                          old + 4,    old - 4,    any % vocabulary, old ^ 1u << any % 32,
                          vocabulary, UINT32_MAX, any % 0x110000,   vocabulary + 1};
    return choices[below(sizeof choices / sizeof *choices)];
}

/* A word of the header, or a run of one array's numbers, so that small arrays get their share. */
static void damage(uint8_t *tables, const uint8_t *sound, uint32_t vocabulary) {
    size_t first = offsetof(piq_tokenizer, text);
    size_t place = first + sizeof(piq_array) * below((sizeof(piq_tokenizer) - first) / 12);
    const piq_array *array = (const void *)(sound + place);
    size_t at = 4 * below(sizeof(piq_tokenizer) / 4), width = 4, count = 1;
    if (array->count && below(4)) {
        uint32_t index = below(2) ? below(array->count) : below(2) * (array->count - 1);
        width = array->width;
        at = place + array->offset + width * index;
        count = below(2) ? 1 : 1 + below(array->count - index);
    }
    uint32_t value = 0;
    memcpy(&value, tables + at, width);
    value = changed(value, vocabulary);
    for (size_t i = 0; i < count; i++) memcpy(tables + at + i * width, &value, width);
}

static void decode(const piq_model *model, size_t table_bytes, uint32_t token) {
    const char *text;
    size_t bytes;
    REQUIRE(piq_decode(model, token, below(2), &text, &bytes) == PIQ_OK);
    hash = (hash * 31 + token) * 31 + (uint32_t)bytes;
    size_t offset = (size_t)((const uint8_t *)text - model->tokenizer);
    REQUIRE(offset <= table_bytes && bytes <= table_bytes - offset);
}

static bool encode(const piq_model *model, size_t table_bytes, bool sound, const uint8_t *corpus,
                   size_t corpus_bytes) {
    size_t start = below(corpus_bytes - 256), bytes = below(2) ? below(12) : below(200), count;
    uint8_t *text = copy_of(corpus + start, bytes);
    uint8_t noise = (uint8_t)below(256);
    if (bytes && !below(8)) text[below(bytes)] = noise;
    size_t enough = piq_encode_scratch_bytes(model, bytes), skew = below(4);
    size_t room = below(2) ? enough : below(below(enough));
    size_t capacity = below(4) ? 3 * bytes + 4 : below(bytes);
    uint8_t *scratch = malloc(skew + room);
    uint32_t *tokens = malloc(capacity * sizeof *tokens);
    piq_status status = piq_encode(model, (char *)text, bytes, below(2), tokens, capacity, &count,
                                   scratch + skew, room);
    REQUIRE(status == PIQ_OK || status == PIQ_ERROR_TEXT || status == PIQ_ERROR_CONTEXT ||
            (status == PIQ_ERROR_ARENA && !(sound && room == enough)));
    REQUIRE(count <= capacity);
    for (size_t i = 0; i < count; i++) decode(model, table_bytes, tokens[i]);
    free(text), free(scratch), free(tokens);
    return status == PIQ_OK;
}

int main(int count, char **arguments) {
    REQUIRE(count == 5);
    size_t sound_bytes, corpus_bytes, accepted = 0, encoded = 0;
    uint8_t *sound = read_file(arguments[1], &sound_bytes);
    uint8_t *corpus = read_file(arguments[2], &corpus_bytes);
    uint32_t vocabulary = (uint32_t)atoi(arguments[3]);
    size_t rounds = (size_t)atoi(arguments[4]);
    for (size_t round = 0; round < rounds; round++) {
        uint32_t blows = below(4);
        uint8_t *whole = copy_of(sound, sound_bytes);
        for (uint32_t i = 0; i < blows; i++) damage(whole, sound, vocabulary);
        size_t bytes = below(16) ? sound_bytes : sound_bytes - below(below(2) ? 16 : sound_bytes);
        uint8_t *tables = copy_of(whole, bytes);
        piq_model model = {.vocabulary = vocabulary, .tokenizer = tables};
        if (piq_check_tokenizer(tables, bytes, vocabulary) == PIQ_OK) {
            accepted++;
            decode(&model, bytes, vocabulary - 1);
            for (int i = 0; i < 20; i++)
                encoded += encode(&model, bytes, !blows, corpus, corpus_bytes);
        }
        free(whole), free(tables);
    }
    free(sound), free(corpus);
    printf("%zu %zu %zu %u\n", rounds - accepted, accepted, encoded, (unsigned)hash);
    return 0;
}
