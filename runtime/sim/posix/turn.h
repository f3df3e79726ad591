/* A recursive lock among the tasks of one node, served in order. A crash takes them all, so nothing
 * has to release it then. */
#ifndef EDO_RUNTIME_SIM_POSIX_TURN_H
#define EDO_RUNTIME_SIM_POSIX_TURN_H

#include "runtime/wait.h"

struct edo__turn {
    const edo_task *holder;
    unsigned depth;
    struct edo__lock lock;
    struct edo__list waiters;
};

void edo__turn_init(struct edo__turn *turn);
/* Ignores abort and deadlines, and keeps errno. */
void edo__turn_take(struct edo__turn *turn, const struct edo__kind *kind);
void edo__turn_give_up(struct edo__turn *turn);

/* Waits in the same way, until someone claims the waiter. */
void edo__wait_as_libc(struct edo__waiter waiter);

#endif
