/* Where dormant tasks reach their keeper: see dormancy.h. They are zeroed at first. */
#ifndef EDO_RUNTIME_TASK_INBOX_H
#define EDO_RUNTIME_TASK_INBOX_H

#include "runtime/util/list.h"
#include "runtime/util/lock.h"

struct edo__inbox {
    struct edo__lock lock;
    bool has_keeper;          /* the lists are valid only while it has */
    size_t users;             /* tasks that were last dormant here, and may be again */
    struct edo__list news;    /* of edo__dormancy */
    struct edo__list waiters; /* the keeper */
};

/* A worker's. The keeper of migratable tasks is migratable too, so that they are rescued with it.
 */
struct edo__inboxes {
    struct edo__inbox pinned, migratable;
};

#endif
