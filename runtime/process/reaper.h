/* Starts child processes, and waits for their ends. */
#ifndef EDO_RUNTIME_PROCESS_REAPER_H
#define EDO_RUNTIME_PROCESS_REAPER_H

#include "runtime/process/exec.h"
#include "runtime/util/list.h"
#include "runtime/util/lock.h"

struct edo_child {
    edo__refs refs;   /* the program's */
    edo__refs owners; /* the program and the reaper */
    bool own_group, kill_on_unref;
    pid_t id, parent;

    struct edo__lock lock;
    bool ended;
    struct edo__list waiters;
    int error; /* this and status are valid once it has ended */
    edo_child_status status;

    /* The reaper's. */
    struct edo__list link;     /* among those to take over, to poll or to announce */
    struct edo__list unreaped; /* linked while the id is this child's */
    bool keeps_id;             /* it stays there until the last owner reaps it */
    int pidfd;
};

/* For a task. Starts the child, which blocks until its exec. Unless that fails, the reaper is then
 * one of its owners, and wakes its waiters when it has ended. */
int edo__reaper_spawn(edo_child *child, const struct edo__exec *exec);

/* As kill(), for the child or its group. -ESRCH once it has been reaped. */
int edo__reaper_signal(edo_child *child, int number);

/* The last owner frees the child. */
void edo__child_disown(edo_child *child);

#endif
