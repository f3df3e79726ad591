/* Counts a boot's descriptors against its RLIMIT_NOFILE, and remembers where each was opened.
 *
 * Whatever would have a descriptor in production holds a ticket here: the number that Linux would
 * have given it, the lowest that was free. A ticket has one holder at a time, a resource or one of
 * libc's descriptors, and the program never sees it. */
#ifndef EDO_RUNTIME_SIM_CORE_DESCRIPTORS_H
#define EDO_RUNTIME_SIM_CORE_DESCRIPTORS_H

#include "runtime/sim/core/number_set.h"
#include "runtime/sim/core/world.h"

enum { EDO__STANDARD_STREAMS = 3 }; /* they have the lowest tickets, so 0 can stand for none */

struct edo__descriptors {
    uint32_t soft_limit, hard_limit;
    size_t open; /* besides the standard streams */
    struct edo__number_set taken;
    struct edo__opener **opener_of; /* by ticket */
    size_t capacity;
    struct edo__opener *openers;    /* of all boots, the newest first */
    struct edo__shortage *shortage; /* NULL until a boot hits its limit */
};

void edo__descriptors_begin(void);
/* When the node is made, and when it has gone down: no ticket is taken, and the limit is the
 * option's. */
void edo__descriptors_reset(edo_node *node);

/* `asker` is the task that makes the call, which need not be running, or NULL. */

/* Whether the node may have `count` more tickets, of at least `minimum`. If not, the call gives
 * -EMFILE. Ask once for each call. It may draw. */
bool edo__descriptors_admit(edo_node *node, const struct edo__sim_task *asker, int minimum,
                            unsigned count);
/* Takes the lowest free ticket from `minimum`, whatever the limit. `kind` is a noun that lasts, and
 * whose plural ends in an added s. */
int edo__ticket_take(edo_node *node, const struct edo__sim_task *asker, int minimum,
                     const char *kind);
void edo__ticket_return(edo_node *node, int ticket); /* accepts 0 */

/* Adds to the details what `asked` has open, unless that is NULL, and what the last nodes that hit
 * their limits had. */
void edo__descriptors_describe(struct edo__failure *failure, const edo_node *asked);

#endif
