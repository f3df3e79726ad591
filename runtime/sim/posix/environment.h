/* Gives each boot its own environment, and with it its time zone. */
#ifndef EDO_RUNTIME_SIM_POSIX_ENVIRONMENT_H
#define EDO_RUNTIME_SIM_POSIX_ENVIRONMENT_H

#include "libc-hooks/environment.h"
#include "runtime/sim/core/world.h"

#include <unistd.h>

struct edo__environment {
    char **entries; /* its `environ`, while another node's is loaded */
    char **known;   /* what `environ` is, unless the program has assigned to that */
    char **first;   /* what the boot began with, which lasts as it is; NULL for the test's node */
    char **array;   /* the one that takes the boot's changes, or NULL */
    size_t capacity;
    struct edo__generators *generators; /* once it has used one */
};

extern const struct edo__environment_hooks edo__sim_environment_hooks;

void edo__environment_make(edo_node *node);
void edo__environment_inherit(edo_node *node);       /* a copy of what the test's node has now */
void edo__environment_replace(char **entries);       /* the running boot's, as execve would */
const char *edo__process_variable(const char *name); /* as it was before the run, or NULL */
void edo__environment_drop(edo_node *node);
void edo__environments_end(void); /* gives the process its own back */

/* Whether any node may have another TZ than the process had. */
extern bool edo__zones_may_differ;
void edo__environment_load_with_zone(char **entries);

static inline void edo__environment_switch(struct edo__environment *from,
                                           const struct edo__environment *to) {
    from->entries = environ;
    if (EDO__UNLIKELY(edo__zones_may_differ || environ != from->known))
        edo__environment_load_with_zone(to->entries);
    else
        environ = to->entries;
}

#endif
