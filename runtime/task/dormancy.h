/* A task that waits without a stack.
 *
 * It links its waiters as for any select, but keeps them on the heap and returns from its function.
 * To the backend it has then ended, and edo__task_finish() takes only its stack. Once its wait is
 * claimed it is passed to the task provider's start again, and its function is called anew.
 *
 * Timers and operations belong to a task that the backend knows, so a keeper holds them on its
 * behalf, and starts it: see runtime/io/keeper.h. This file is how news reaches that keeper. */
#ifndef EDO_RUNTIME_TASK_DORMANCY_H
#define EDO_RUNTIME_TASK_DORMANCY_H

#include "runtime/task/wait.h"

/* These two happen once in each wait, in either order. */
enum { EDO__OFF_STACK = 1, EDO__CLAIMED = 2 };

struct edo__dormancy {
    struct edo__wait wait;
    edo_task *task;
    struct edo__inbox *inbox; /* its keeper's */
    struct edo__list link;    /* in that, while the keeper has yet to see its news */
    int linked;               /* how many of its waiters */
    uint8_t news;             /* under the inbox's lock */
    bool polls;               /* whether it waits for a socket */
};

/* In wait.c. True if the caller is now dormant, and must return from its task's function at once.
 * False if it is aborted, or a case has become ready. */
bool edo__wait_dormant(struct edo__dormancy *dormancy, edo_case *cases, int count);
/* Called by a task that has been started again. Returns the outcome of its wait. */
int edo__wait_revived(struct edo__dormancy *dormancy);

/* Adds to its news, if there is any, and has the keeper look at it if it has work to do. */
void edo__dormancy_post(struct edo__dormancy *dormancy, uint8_t news);

/* Takes the stack of a dormant task whose function has returned. */
void edo__dormancy_take_stack(edo_task *task);

/* For the keeper, once it has had both news. Starts the task again, or gives the error that a spawn
 * would. */
int edo__dormancy_revive(struct edo__dormancy *dormancy);

#endif
