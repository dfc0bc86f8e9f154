/* The patterns that cut text into words, each written out as code. */
#include "tokenizer_parts.h"

/* DIGIT is a bit beside the others, since the library takes it from another Unicode table. */
enum { OTHER, LETTER, NUMBER, SPACE, DIGIT, END };

#define LONG_S 0x17Fu /* which matches s when case is ignored */

static uint32_t take_flags(const piq_tokenizer *tables, piq_text *text) {
    uint32_t byte = *text->start;
    if (byte >= 0x80)
        return piq_property(&tables->class_starts, &tables->classes, piq_take_character(text));
    text->start++;
    if ((byte | 0x20) - 'a' < 26) return LETTER;
    if (byte - '0' < 10) return NUMBER | DIGIT;
    return byte == ' ' || byte - '\t' < 5 ? SPACE : OTHER;
}

static uint32_t take_class(const piq_tokenizer *tables, piq_text *text) {
    return text->start < text->end ? take_flags(tables, text) % DIGIT : END;
}

static bool is_newline(uint8_t byte) { return byte == '\r' || byte == '\n'; }

static const uint8_t *run_end(const piq_tokenizer *tables, piq_text text, uint32_t kind,
                              size_t most) {
    const uint8_t *end = text.start;
    while (most-- && take_class(tables, &text) == kind) end = text.start;
    return end;
}

static uint32_t take_letter(piq_text *text, bool any_case) {
    uint32_t character = text->start < text->end ? piq_take_character(text) : 0;
    if (any_case && character == LONG_S) return 's';
    return any_case && character - 'A' < 26 ? character | 0x20 : character;
}

/* 's|'t|'re|'ve|'m|'ll|'d, or NULL */
static const uint8_t *contraction_end(piq_text text, bool any_case) {
    if (*text.start++ != '\'') return NULL;
    uint32_t a = take_letter(&text, any_case);
    if (a == 's' || a == 't' || a == 'm' || a == 'd') return text.start;
    uint32_t b = take_letter(&text, any_case);
    return ((a == 'r' || a == 'v') && b == 'e') || (a == 'l' && b == 'l') ? text.start : NULL;
}

/* \s+(?!\S)|\s+, after \s*[\r\n]+ if `by_lines` */
static const uint8_t *spaces_end(const piq_tokenizer *tables, piq_text text, bool by_lines) {
    const uint8_t *start = text.start, *last = start, *end = start, *line = NULL;
    while (take_class(tables, &text) == SPACE) {
        last = end;
        end = text.start;
        if (by_lines && is_newline(*last)) line = end;
    }
    if (line) return line;
    return end < text.end && last > start ? last : end;
}

/* ` ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+` between the contractions and the spaces */
static const uint8_t *gpt2_end(const piq_tokenizer *tables, piq_text text) {
    piq_text rest = {text.start + (*text.start == ' '), text.end};
    uint32_t kind = take_class(tables, &rest);
    if (kind == SPACE || kind == END) return spaces_end(tables, text, false);
    return run_end(tables, rest, kind, SIZE_MAX);
}

/* `[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,digits}| ?[^\s\p{L}\p{N}]+[\r\n]*` between the same */
static const uint8_t *llama3_end(const piq_tokenizer *tables, piq_text text, size_t digits) {
    piq_text rest = text;
    uint32_t first = take_class(tables, &rest);
    if (first == LETTER) return run_end(tables, rest, LETTER, SIZE_MAX);
    if (first == NUMBER) return run_end(tables, rest, NUMBER, digits - 1);
    piq_text after = rest;
    uint32_t second = take_class(tables, &after);
    if (second == LETTER && !is_newline(*text.start))
        return run_end(tables, after, LETTER, SIZE_MAX);
    if (first == SPACE && !(*text.start == ' ' && second == OTHER))
        return spaces_end(tables, text, true);
    const uint8_t *end = run_end(tables, rest, OTHER, SIZE_MAX);
    while (end < text.end && is_newline(*end)) end++;
    return end;
}

const uint8_t *piq_word_end(const piq_tokenizer *tables, piq_text text) {
    uint32_t splitter = tables->splitter;
    if (splitter == SPLIT_NONE) return text.end;
    if (splitter == SPLIT_SPACES || splitter == SPLIT_SPACE_RUNS) {
        const uint8_t *end = text.start + 1;
        while (end < text.end && (*end != ' ' || (splitter == SPLIT_SPACE_RUNS && end[-1] == ' ')))
            end++;
        return end;
    }
    const uint8_t *end = contraction_end(text, splitter != SPLIT_GPT2);
    if (end) return end;
    if (splitter == SPLIT_GPT2) return gpt2_end(tables, text);
    return llama3_end(tables, text, splitter == SPLIT_LLAMA3 ? 3 : 1);
}

const uint8_t *piq_digit_split_end(const piq_tokenizer *tables, piq_text text) {
    if (take_flags(tables, &text) & DIGIT) return text.start;
    const uint8_t *end = text.start;
    while (end < text.end && !(take_flags(tables, &text) & DIGIT)) end = text.start;
    return end;
}
