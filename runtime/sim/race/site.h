/* Sites: a number for each backtrace at which a task has touched memory. They form a tree of calls,
 * and the shadow has room for the number. */
#ifndef EDO_RUNTIME_SIM_RACE_SITE_H
#define EDO_RUNTIME_SIM_RACE_SITE_H

#include "runtime/sim/race/task.h"

enum { EDO__RACE_SITE_BITS = 22 };

struct edo__race_site {
    const void *pc; /* a return address */
    /* NULL for the program's own access, or the function that makes it. With a size of 0, all that
     * the task did, as in "freed it". */
    const char *what;
    uint32_t size;
    uint32_t parent : EDO__RACE_SITE_BITS; /* 0 for none */
    uint32_t origin : 2;                   /* for edo__race_site_is_instrumented */
};

void edo__race_sites_begin(void);

/* The site of something that the task's innermost instrumented function does. */
uint32_t edo__race_site_of(struct edo__race_task *task, const void *pc, const char *what,
                           size_t size);

const struct edo__race_site *edo__race_site_at(uint32_t number);

/* For the site of a call that the task has just made: whether the caller was instrumented. */
bool edo__race_site_is_instrumented(const struct edo__race_task *task, uint32_t number);

#endif
