/* UTF-8, and the normalizers: SentencePiece's spaces and Unicode's form C. */
#include "tokenizer_parts.h"

/* Hangul syllables are composed by arithmetic. */
#define SYLLABLE 0xAC00u
#define LEAD 0x1100u
#define VOWEL 0x1161u
#define TRAIL 0x11A7u /* one before the first, as a syllable may have none */
#define LEADS 19u
#define VOWELS 21u
#define TRAILS 28u

#define CHARACTER_BITS 21
#define CHARACTER_MASK ((1u << CHARACTER_BITS) - 1)
#define LONGEST_CHARACTER 4

uint32_t piq_take_character(piq_text *text) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    uint32_t lead = *text->start++;
    if (lead < 0x80) return lead;
    int more = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
    if (lead < 0xC0 || lead >= 0xF8 || text->end - text->start < more) return PIQ_NOT_FOUND;
    uint32_t character = lead & (0x3Fu >> more);
    for (int i = 0; i < more; i++) {
        if ((text->start[i] & 0xC0) != 0x80) return PIQ_NOT_FOUND;
        character = character << 6 | (text->start[i] & 0x3Fu);
    }
    if (character < least[more] || character > 0x10FFFF || character - 0xD800 < 0x800)
        return PIQ_NOT_FOUND;
    text->start += more;
    return character;
}

static uint8_t *put_character(uint8_t *out, uint32_t character) {
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (uint8_t)((more ? 0xFF80u >> more : 0) | character >> 6 * more);
    while (more--) *out++ = (uint8_t)(0x80 | (character >> 6 * more & 0x3F));
    return out;
}

uint32_t piq_property(const piq_array *starts, const piq_array *values, uint32_t character) {
    uint32_t after = piq_lower_bound(starts, 0, starts->count, character + 1);
    return after ? piq_at(values, after - 1) : 0;
}

/* Makes `text` the scratch space up to `end`. */
static void keep(piq_text *text, piq_scratch *scratch, const uint8_t *end) {
    *text = (piq_text){(const uint8_t *)scratch->start, end};
    scratch->start += ((size_t)(end - text->start) + sizeof(uint32_t) - 1) / sizeof(uint32_t);
}

/* The library turns spaces into marks. The tables spell both as a space, which is shorter. */
piq_status piq_unmark_spaces(const piq_tokenizer *tables, bool prefixed, piq_text *text,
                             piq_scratch *scratch) {
    uint8_t *out = (uint8_t *)scratch->start;
    if ((uint8_t *)scratch->end - out <= text->end - text->start) return PIQ_ERROR_ARENA;
    if (prefixed) *out++ = ' ';
    while (text->start < text->end) {
        const uint8_t *from = text->start;
        if (piq_take_character(text) == tables->space_mark) *out++ = ' ';
        else
            while (from < text->start) *out++ = *from++;
    }
    keep(text, scratch, out);
    return PIQ_OK;
}

/* The output grows up from the scratch space's start, and the waiting marks down from its end. */
typedef struct {
    const piq_tokenizer *tables;
    uint8_t *out;
    uint32_t starter;      /* not yet written; PIQ_NOT_FOUND if there is none */
    uint32_t *marks, *end; /* each with its combining class above CHARACTER_BITS */
} composer;

static uint32_t composite(const piq_tokenizer *tables, uint32_t first, uint32_t second) {
    if (first - LEAD < LEADS && second - VOWEL < VOWELS)
        return SYLLABLE + ((first - LEAD) * VOWELS + second - VOWEL) * TRAILS;
    if (first - SYLLABLE < LEADS * VOWELS * TRAILS && (first - SYLLABLE) % TRAILS == 0 &&
        second - TRAIL - 1 < TRAILS - 1)
        return first + second - TRAIL;
    const piq_array *seconds = &tables->composed_seconds;
    uint32_t low = piq_index_of(seconds, 0, seconds->count, second);
    if (low == PIQ_NOT_FOUND) return low;
    uint32_t high = piq_lower_bound(seconds, low, seconds->count, second + 1);
    uint32_t pair = piq_index_of(&tables->composed_firsts, low, high, first);
    return pair == PIQ_NOT_FOUND ? pair : piq_at(&tables->composed, pair);
}

static bool absorb(composer *self, uint32_t character) {
    uint32_t both = composite(self->tables, self->starter, character);
    if (both != PIQ_NOT_FOUND) self->starter = both;
    return both != PIQ_NOT_FOUND;
}

static bool has_room(const composer *self) {
    /* for a character in the output, the starter before it, and a waiting mark */
    return (uint8_t *)self->marks - self->out >= 3 * LONGEST_CHARACTER;
}

/* Writes the starter before the marks that were written from `at`. */
static void put_starter(composer *self, uint8_t *at) {
    if (self->starter == PIQ_NOT_FOUND) return;
    uint8_t bytes[LONGEST_CHARACTER];
    ptrdiff_t length = put_character(bytes, self->starter) - bytes;
    for (uint8_t *from = self->out; from > at; from--) from[length - 1] = from[-1];
    for (ptrdiff_t i = 0; i < length; i++) at[i] = bytes[i];
    self->out += length;
    self->starter = PIQ_NOT_FOUND;
}

/* One pass for each combining class that occurs sorts the marks stably in linear time. */
static bool settle_marks(composer *self) {
    uint8_t *start = self->out;
    for (uint32_t class = 0, next; class != PIQ_NOT_FOUND; class = next) {
        bool blocked = false;
        next = PIQ_NOT_FOUND;
        for (const uint32_t *mark = self->end; mark > self->marks;) {
            uint32_t own = *--mark >> CHARACTER_BITS, character = *mark & CHARACTER_MASK;
            if (own > class && own < next) next = own;
            if (own != class || (!blocked && absorb(self, character))) continue;
            if (!has_room(self)) return false;
            self->out = put_character(self->out, character);
            blocked = true;
        }
    }
    self->marks = self->end;
    if (self->out > start) put_starter(self, start);
    return has_room(self);
}

static bool add_character(composer *self, uint32_t character) {
    const piq_tokenizer *tables = self->tables;
    bool plain = character < 0x80;
    uint32_t class =
        plain ? 0 : piq_property(&tables->combining_starts, &tables->combining_classes, character);
    if (!has_room(self)) return false;
    if (class) {
        *--self->marks = class << CHARACTER_BITS | character;
        return true;
    }
    if (self->marks < self->end && !settle_marks(self)) return false;
    if (plain || !absorb(self, character)) {
        put_starter(self, self->out);
        self->starter = character;
    }
    return true;
}

piq_status piq_compose(const piq_tokenizer *tables, piq_text *text, piq_scratch *scratch) {
    composer self = {tables, (uint8_t *)scratch->start, PIQ_NOT_FOUND, scratch->end, scratch->end};
    const piq_array *decomposed = &tables->decomposed;
    bool fits = true;
    while (fits && text->start < text->end) {
        uint32_t character = piq_take_character(text), part = PIQ_NOT_FOUND;
        if (character >= 0x80) part = piq_index_of(decomposed, 0, decomposed->count, character);
        if (part == PIQ_NOT_FOUND) fits = add_character(&self, character);
        for (; fits && part < decomposed->count && piq_at(decomposed, part) == character; part++)
            fits = add_character(&self, piq_at(&tables->decomposed_parts, part));
    }
    if (!fits || !settle_marks(&self)) return PIQ_ERROR_ARENA;
    put_starter(&self, self.out);
    keep(text, scratch, self.out);
    return PIQ_OK;
}
