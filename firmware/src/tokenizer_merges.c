/* Byte-pair merges of one word: always the pair of the lowest rank, the leftmost of equals.
 *
 * A tournament tree over the positions names that pair, and a merge replays three of its paths.
 * Unlike a heap of candidates it never holds stale entries, so its size is fixed. */
#include "tokenizer_parts.h"

/* Marks the second and the last slot of a merged symbol, which hold its length in slots. */
#define MERGED 0x80000000u

typedef struct {
    const piq_tokenizer *tables;
    uint32_t count;
    uint32_t *symbols;
    uint32_t *ranks;   /* of the pair that starts at each slot, or PIQ_NOT_FOUND */
    uint32_t *winners; /* node n plays 2n against 2n + 1; node count + i is slot i */
} tournament;

static uint32_t next_symbol(const tournament *self, uint32_t slot) {
    uint32_t second = slot + 1 < self->count ? self->symbols[slot + 1] : 0;
    return slot + (second & MERGED ? second - MERGED : 1);
}

static uint32_t previous_symbol(const tournament *self, uint32_t slot) {
    uint32_t last = self->symbols[slot - 1];
    return slot - (last & MERGED ? last - MERGED : 1);
}

static uint32_t rank_at(const tournament *self, uint32_t slot) {
    const piq_tokenizer *tables = self->tables;
    uint32_t next = next_symbol(self, slot), left = self->symbols[slot];
    if (next == self->count) return PIQ_NOT_FOUND;
    uint32_t merge = piq_index_of(&tables->merge_rights, piq_at(&tables->merge_starts, left),
                                  piq_at(&tables->merge_starts, left + 1), self->symbols[next]);
    return merge == PIQ_NOT_FOUND ? merge : piq_at(&tables->merge_ranks, merge);
}

static uint32_t winner(const tournament *self, uint32_t node) {
    return node < self->count ? self->winners[node] : node - self->count;
}

static void play(const tournament *self, uint32_t node) {
    uint32_t a = winner(self, 2 * node), b = winner(self, 2 * node + 1);
    uint32_t rank_a = self->ranks[a], rank_b = self->ranks[b];
    self->winners[node] = rank_a < rank_b + (uint64_t)(a < b) ? a : b;
}

static void set_rank(const tournament *self, uint32_t slot, uint32_t rank) {
    if (self->ranks[slot] == rank) return;
    self->ranks[slot] = rank;
    for (uint32_t node = (self->count + slot) / 2; node; node /= 2) play(self, node);
}

static void merge_all(const tournament *self) {
    for (uint32_t slot = 0; slot < self->count; slot++) self->ranks[slot] = rank_at(self, slot);
    for (uint32_t node = self->count - 1; node; node--) play(self, node);
    for (uint32_t left; self->ranks[left = winner(self, 1)] != PIQ_NOT_FOUND;) {
        uint32_t right = next_symbol(self, left), end = next_symbol(self, right);
        self->symbols[left] = piq_at(&self->tables->merge_results, self->ranks[left]);
        self->symbols[left + 1] = self->symbols[end - 1] = MERGED + (end - left);
        set_rank(self, right, PIQ_NOT_FOUND);
        set_rank(self, left, rank_at(self, left));
        if (left) {
            uint32_t before = previous_symbol(self, left);
            set_rank(self, before, rank_at(self, before));
        }
    }
}

/* A token for each character that has one, and else for each byte that has one. */
static piq_status spell(const piq_tokenizer *tables, piq_text word, piq_tokens *symbols) {
    const piq_array *characters = &tables->characters;
    piq_status status = PIQ_OK;
    while (!status && word.start < word.end) {
        piq_text rest = word;
        uint32_t known = PIQ_NOT_FOUND;
        if (characters->count && *word.start >= 0x80)
            known = piq_index_of(characters, 0, characters->count, piq_take_character(&rest));
        if (known != PIQ_NOT_FOUND) {
            status = piq_add_token(symbols, piq_at(&tables->character_tokens, known));
            word = rest;
        } else {
            uint32_t successor = piq_at(&tables->byte_tokens, *word.start++);
            if (successor) status = piq_add_token(symbols, successor - 1);
        }
    }
    return status;
}

piq_status piq_merge_word(const piq_tokenizer *tables, piq_text word, piq_scratch scratch,
                          piq_tokens *out) {
    size_t room = (size_t)(scratch.end - scratch.start) / PIQ_SCRATCH_WORDS_A_SYMBOL;
    piq_tokens symbols = {scratch.start, 0, room < MERGED ? room : MERGED - 1};
    if (spell(tables, word, &symbols)) return PIQ_ERROR_ARENA;
    uint32_t count = (uint32_t)symbols.count, *ranks = scratch.start + count;
    tournament self = {tables, count, scratch.start, ranks, ranks + count};
    if (count > 1) merge_all(&self);
    piq_status status = PIQ_OK;
    for (uint32_t slot = 0; !status && slot < count; slot = next_symbol(&self, slot))
        status = piq_add_token(out, self.symbols[slot]);
    return status;
}
