/* A task, and the calls with which a backend runs one. */
#ifndef EDO_RUNTIME_TASK_TASK_H
#define EDO_RUNTIME_TASK_TASK_H

#include "runtime/fiber/fiber.h"
#include "runtime/util/list.h"
#include "runtime/util/lock.h"

#include <edo/task.h>

struct edo__shard;

/* The bits of edo_task.state; wait.h has the protocol. */
enum { EDO__ABORTED = 1, EDO__WAITING = 2, EDO__CANCELLABLE = 4, EDO__PINNED = 8 };

/* A task that waits without a stack is dormant, and then revived until it runs: see dormancy.h. */
enum edo__task_phase { EDO__ORDINARY, EDO__DORMANT, EDO__REVIVED };

struct edo_task {
    /* What a switch or a wait touches comes first. */
    struct edo__fiber fiber; /* has no stack until the task first runs */
    void *backend[4];        /* the scheduler's; zeroed at the spawn */
    edo_runtime *runtime;
    _Atomic uint32_t state;
    int outcome;                  /* of the wait, set by whoever claimed it */
    const struct edo__wait *wait; /* while it waits */

    /* The innermost deadline or shield scope. Only the task itself uses these. */
    union {
        edo_instant deadline;
        size_t stack_used; /* once stack_measured is set */
    };
    uint16_t timed_calls; /* waiting calls under a deadline; see wait.c */
    /* Since it last let others run. They are neighbours, so that one store clears both. */
    uint8_t calls_since_yield; /* waiting calls */
    uint8_t slice_calls;       /* of edo_yield_if_due(); see wait.c */
    bool shielded;
    bool will_poll; /* it is in a select that polls its sockets next: see edo__presumes_drained() */

    _Atomic uint8_t phase;
    bool blocking;  /* a blocking job's rules hold: no sockets or files, and no forced yield */
    bool on_thread; /* it blocks a thread when it waits, having no fiber */
    bool in_domain; /* see domain.h */
    bool killed;    /* its domain crashed */
    bool migratable;
    bool inline_files;
    bool high_priority;
    uint8_t stack_class;
    bool job;              /* it was spawned as a blocking job */
    bool stack_measured;   /* set as it finishes, in a run with stack marks */
    struct edo__lock lock; /* for joiners, finished, refs and stack_measured */
    atomic_bool finished;
    uint16_t shard;        /* whose list it is in */
    uint16_t asked_worker; /* 1 + the index of the worker that it must start on, or 0 */
    _Atomic uint32_t refs; /* under the lock, which a finish takes anyway */
    int result;

    uint64_t id; /* 0 stands for a plain thread */
    edo_fn fn;
    void *arg;
    struct edo__list member; /* in its shard's list */
    struct edo__list joiners;
    struct edo__joinset_member *in_set;
    struct edo__local *locals;
    char name[]; /* may be empty */
};

/* ---- The calling thread ---- */

/* The task that this thread is running, if any. A backend sets it before each switch. Read it
 * through edo__self(): a compiler may keep a thread-local's address across a switch, after which a
 * migratable task is on another thread. */
extern EDO__THREAD_LOCAL edo_task *edo__current;

edo_task *edo__look_up_self(void);

/* The calling task, or on a plain thread that thread's pseudo-task. Never NULL. */
static inline edo_task *edo__self(void) {
#ifdef __x86_64__
    edo_task *task = NULL;
    __asm__ volatile("movq edo__current@gottpoff(%%rip), %0; movq %%fs:(%0), %0"
                     : "=r"(task)
                     :
                     : "memory");
    if (EDO__LIKELY(task)) return task;
#endif
    return edo__look_up_self();
}

/* ---- A task's life, as its backend drives it ---- */

struct edo__spawn_request {
    edo_task **out;
    edo_fn fn;
    void *arg;
    const edo_spawn_options *options;
    bool blocking;
    struct edo__joinset_member *member; /* of a JoinSet */
};

/* Makes a task in runtime and passes it to the task provider's start. */
int edo__spawn(edo_runtime *runtime, const struct edo__spawn_request *request);

static inline bool edo__task_started(const edo_task *task) {
    return task->fiber.stack != NULL;
}

/* Relaxed: the wait's state word or the backend's queues order it for all but reports. */
static inline enum edo__task_phase edo__task_phase(const edo_task *task) {
    return atomic_load_explicit(&task->phase, memory_order_relaxed);
}

static inline void edo__set_phase(edo_task *task, enum edo__task_phase phase) {
    atomic_store_explicit(&task->phase, (uint8_t)phase, memory_order_relaxed);
}

static inline bool edo__is_dormant(const edo_task *task) {
    return EDO__UNLIKELY(edo__task_phase(task) == EDO__DORMANT);
}

/* For a report, from any thread: false if the task has not started, else gives the bounds of the
 * stack that it has, or last had. */
bool edo__task_peek_stack(const edo_task *task, struct edo__stack *out);

/* Gives the task a stack, makes it current and switches to body(task), which calls
 * edo__task_run(). */
void edo__task_launch(edo_task *task, struct edo__fiber *from, edo__fiber_body body);

/* Calls the task's function, and then `epilogue` unless that is NULL. It need not return. */
void edo__task_run(edo_task *task, void (*epilogue)(edo_task *task));

/* Called off the task's stack after it has run. Wakes its joiners and drops the run's reference.
 * Of a dormant task it takes only the stack, and the task will be started again. */
void edo__task_finish(edo_task *task);

static inline void edo__task_mark_finished(edo_task *task) {
    assert(!atomic_load_explicit(&task->finished, memory_order_relaxed));
    /* Release: publishes the result and all that the task wrote. Pairs with edo__task_finished().
     */
    atomic_store_explicit(&task->finished, true, memory_order_release);
}

static inline bool edo__task_finished(const edo_task *task) {
    return atomic_load_explicit(&task->finished, memory_order_acquire);
}

/* Writes `task 3 "name"`, with no call that is unsafe in a signal handler, and returns buffer. */
enum { EDO__TASK_LABEL_SIZE = EDO_MAX_NAME + 32 };
const char *edo__task_label(const edo_task *task, char buffer[EDO__TASK_LABEL_SIZE]);

#endif
