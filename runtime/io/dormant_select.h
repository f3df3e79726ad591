/* A select during whose wait the task is dormant: see runtime/task/dormancy.h. */
#ifndef EDO_RUNTIME_IO_DORMANT_SELECT_H
#define EDO_RUNTIME_IO_DORMANT_SELECT_H

#include "runtime/io/keeper.h"

#include <edo/dormant.h>

/* It starts zeroed, is not on a stack, and serves one task for one select after another. */
struct edo__dormant_select {
    struct edo__kept kept;
    bool biased;
    bool begun; /* and not ended */
    bool trusts_poll;
    edo_case *cases;
    int count, capacity;
    int watch_capacity;
    int offset;
    const void *code; /* the program's function that the select is for, for reports */
};

/* Copies the cases, and makes room for `extra` more after them, which the caller fills in. Gives
 * -EINVAL or -ENOMEM with nothing changed. It allocates only if they exceed the capacity. */
int edo__dormant_select_set(struct edo__dormant_select *select, const edo_case *cases, size_t count,
                            size_t extra);

/* As edo_select, outside any deadline or shield, or else EDO_AGAIN. The task is then dormant: its
 * function must return at once, and make this call again as soon as it is called again. */
int edo__dormant_select_run(struct edo__dormant_select *select);

void edo__dormant_select_destroy(struct edo__dormant_select *select);

#endif
