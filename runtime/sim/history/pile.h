/* Memory that is cut from large blocks and freed all at once. It works inside and outside a run. */
#ifndef EDO_RUNTIME_SIM_HISTORY_PILE_H
#define EDO_RUNTIME_SIM_HISTORY_PILE_H

#include "runtime/base.h"

/* Starts zeroed. */
struct edo__pile {
    struct edo__pile_block *last;
    char *next;
    size_t room, size; /* left in the last block, and of all blocks */
};

void *edo__pile_extend(struct edo__pile *pile, size_t size);
void edo__pile_free(struct edo__pile *pile); /* it can be used again */

/* Aligned to 8 bytes and not zeroed. NULL without memory. */
static inline void *edo__pile_take(struct edo__pile *pile, size_t size) {
    if (EDO__UNLIKELY(size >= pile->room)) return edo__pile_extend(pile, size);
    size_t whole = (size + 7) & ~(size_t)7;
    pile->room -= whole;
    pile->next += whole;
    return pile->next - whole;
}

#define EDO__PILE_ARRAY(pile, array, count) \
    ((array) = (__typeof__(&*(array)))edo__pile_take(pile, (count) * sizeof(__typeof__(*(array)))))

/* Takes back what was given out since `earlier` was copied, unless that took a new block. */
static inline void edo__pile_rewind(struct edo__pile *pile, const struct edo__pile *earlier) {
    if (pile->last == earlier->last) *pile = *earlier;
}

#endif
