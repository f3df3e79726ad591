/* One pass over a key's events, which carries along the ways in which things can stand. */
#ifndef EDO_RUNTIME_SIM_HISTORY_WALK_H
#define EDO_RUNTIME_SIM_HISTORY_WALK_H

#include "runtime/sim/history/search.h"

/* Operations with the same call that never end. Once begun, any of them does for another. */
struct edo__family {
    const struct edo__demand *eldest;
    size_t first_bit;
    size_t begun; /* so far in the walk */
};

/* A problem, laid out for walking. Demands that overlap have different slots. */
struct edo__course {
    const edo_model *model;
    const struct edo__demand *demands;
    size_t count;
    const struct edo__demand **endings; /* in order */
    bool *crucial; /* by ending: even a frugal walk takes loose operations there */
    size_t ending_count, slot_count;
    struct edo__family *families; /* in the order in which they begin */
    size_t family_count, unknown_count;
};

/* What becomes of ways that differ only in which unknown operations they have used, once there are
 * more than `width`. The first two can miss an order, and the last can see one that is not there.
 */
enum edo__manner {
    EDO__FRUGAL, /* as the next, and takes loose operations only where all else fails */
    EDO__DROPPING,
    EDO__MERGING,
};

struct edo__walk_result {
    int verdict;  /* or -ENOMEM */
    bool exact;   /* nothing was left out or merged */
    size_t stuck; /* the ending that no way got past */
};

struct edo__walk_result edo__walk(const struct edo__course *course, enum edo__manner manner,
                                  size_t width, struct edo__budget *budget);

#endif
