/* A bitmap, and a second one that lets a search pass over its full words. */
#include "runtime/sim/core/number_set.h"

#include "runtime/sim/core/memory.h"

enum { WORD_BITS = 64 };

static uint64_t bit_of(size_t number) {
    return UINT64_C(1) << number % WORD_BITS;
}

/* Returns whether that fills its word. */
static bool set_bit(struct edo__bits *bits, size_t number) {
    size_t index = number / WORD_BITS;
    EDO__MAKE_ROOM(bits->words, bits->capacity, index);
    assert(!(bits->words[index] & bit_of(number)));
    return (bits->words[index] |= bit_of(number)) == UINT64_MAX;
}

/* Returns whether its word was full. */
static bool clear_bit(struct edo__bits *bits, size_t number) {
    assert(number / WORD_BITS < bits->capacity);
    uint64_t *word = &bits->words[number / WORD_BITS];
    assert(*word & bit_of(number));
    bool was_full = *word == UINT64_MAX;
    *word &= ~bit_of(number);
    return was_full;
}

/* The first clear bit from there to the end of its word, or else the start of the next word. */
static size_t search_word(const struct edo__bits *bits, size_t from) {
    size_t index = from / WORD_BITS;
    if (index >= bits->capacity) return from;
    uint64_t clear = ~bits->words[index] & -bit_of(from);
    return index * WORD_BITS + (clear ? (size_t)__builtin_ctzll(clear) : WORD_BITS);
}

void edo__number_set_add(struct edo__number_set *set, size_t number) {
    if (set_bit(&set->members, number)) set_bit(&set->full_words, number / WORD_BITS);
}

void edo__number_set_remove(struct edo__number_set *set, size_t number) {
    if (clear_bit(&set->members, number)) clear_bit(&set->full_words, number / WORD_BITS);
}

size_t edo__number_set_first_absent(const struct edo__number_set *set, size_t from) {
    size_t found = search_word(&set->members, from);
    if (found / WORD_BITS == from / WORD_BITS) return found;
    size_t word = found / WORD_BITS;
    for (size_t next; (next = search_word(&set->full_words, word)) != word;) word = next;
    return search_word(&set->members, word * WORD_BITS);
}

void edo__number_set_clear(struct edo__number_set *set) {
    edo__sim_free(set->members.words);
    edo__sim_free(set->full_words.words);
    *set = (struct edo__number_set){0};
}
