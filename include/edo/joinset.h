/* A set of tasks that end before the set does, so that they may borrow their spawner's stack. */
#ifndef EDO_JOINSET_H
#define EDO_JOINSET_H

#include <edo/task.h>

typedef struct edo_joinset edo_joinset;

/* A member that has finished: its edo_task_id, and what its function returned. */
typedef struct {
    uint64_t id;
    int result;
    uint64_t reserved[2];
} edo_joined;

EDO_API int edo_joinset_new(edo_joinset **out);

/* As edo_spawn and edo_spawn_blocking; out may be NULL. A plain thread spawns into the run in which
 * the set was made. */
EDO_API int edo_joinset_spawn(edo_joinset *set, edo_task **out, edo_fn fn, void *arg,
                              const edo_spawn_options *options);
EDO_API int edo_joinset_spawn_blocking(edo_joinset *set, edo_task **out, edo_fn fn, void *arg);

/* Of the members that have finished, takes the one with the lowest id; out may be NULL. A member
 * that finishes while a task waits goes to that task. -ECHILD when the set is or becomes empty. */
EDO_API int edo_joinset_next(edo_joinset *set, edo_joined *out);     /* waits */
EDO_API int edo_joinset_try_next(edo_joinset *set, edo_joined *out); /* or -EAGAIN */
EDO_API edo_case edo_on_joined(edo_joinset *set, edo_joined *out);

EDO_API size_t edo_joinset_size(const edo_joinset *set); /* members not yet taken */
EDO_API void edo_joinset_abort_all(edo_joinset *set);    /* they stay members */
EDO_API void edo_joinset_detach_all(edo_joinset *set);   /* empties the set; the tasks run on */

EDO_API edo_joinset *edo_joinset_ref(edo_joinset *set);
/* The last one aborts the members and waits for them; that wait cannot be cancelled. A member that
 * drops the last reference does not wait for itself. */
EDO_API void edo_joinset_unref(edo_joinset *set);
EDO_DEFINE_AUTO(edo_joinset, edo_joinset_unref)

#endif
