/* A set of small numbers that finds its lowest absent one quickly, as a table of descriptors must.
 */
#ifndef EDO_RUNTIME_SIM_CORE_NUMBER_SET_H
#define EDO_RUNTIME_SIM_CORE_NUMBER_SET_H

#include "runtime/util/base.h"

/* Starts zeroed. */
struct edo__number_set {
    struct edo__bits {
        uint64_t *words;
        size_t capacity;
    } members, full_words; /* the second has a bit for each word of the first */
};

void edo__number_set_add(struct edo__number_set *set, size_t number);
void edo__number_set_remove(struct edo__number_set *set, size_t number);
size_t edo__number_set_first_absent(const struct edo__number_set *set, size_t from);
void edo__number_set_clear(struct edo__number_set *set); /* also frees its memory */

#endif
