/* Lets a plain thread make edo's calls, by giving it a pseudo-task that blocks when it waits. */
#include "runtime/task/thread.h"

#include "runtime/task/random.h"
#include "runtime/util/futex.h"

#include <time.h>
#include <unistd.h>

/* ---- Clocks ---- */

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return EDO_SEC(now.tv_sec) + now.tv_nsec;
}

edo_instant edo__system_now(void *context) {
    return read_clock(CLOCK_MONOTONIC);
}

int64_t edo__system_wall_clock(void *context) {
    return read_clock(CLOCK_REALTIME);
}

/* ---- Parking ---- */

struct parking {
    _Atomic uint32_t state;
    edo_timer *timer;
};

enum { RUNNING, WOKEN, ASLEEP };

static struct parking *parking_of(edo_task *task) {
    static_assert(sizeof(struct parking) <= sizeof task->backend, "it lives in the task");
    return (struct parking *)(void *)task->backend;
}

void edo__thread_arm(void *context, edo_timer *timer) {
    assert(edo__self()->on_thread);
    parking_of(edo__self())->timer = timer;
}

void edo__thread_disarm(void *context, edo_timer *timer) {
    parking_of(edo__self())->timer = NULL;
}

void edo__thread_park(void *context, edo_task *self) {
    assert(self->on_thread);
    struct parking *parking = parking_of(self);
    edo_timer *timer = parking->timer;
    /* Acquire: pairs with the release in edo__thread_wake(). */
    while (atomic_exchange_explicit(&parking->state, ASLEEP, memory_order_acquire) != WOKEN) {
        if (timer && timer->at <= edo__system_now(NULL)) {
            timer->fire(timer);
            timer = NULL;
        } else {
            edo__futex_wait_until(&parking->state, ASLEEP, timer ? timer->at : EDO_FOREVER);
        }
    }
    /* Relaxed: the next wake follows our next wait, which publishes this. */
    atomic_store_explicit(&parking->state, RUNNING, memory_order_relaxed);
}

void edo__thread_wake(void *context, edo_task *task) {
    assert(task->on_thread);
    _Atomic uint32_t *word = &parking_of(task)->state;
    /* The thread may be gone by the time of the system call, which then wakes nobody. */
    if (atomic_exchange_explicit(word, WOKEN, memory_order_release) == ASLEEP)
        edo__futex_wake(word);
}

/* The kernel shares the CPU between threads. */
static void yield(void *context, edo_task *self) {}

/* ---- The pseudo-task ---- */

/* It has no backend, so nothing can be spawned in it. */
static edo_runtime no_run = {
    .providers.time = {.now = edo__system_now,
                       .wall_clock = edo__system_wall_clock,
                       .arm = edo__thread_arm,
                       .disarm = edo__thread_disarm},
    .providers.task = {.park = edo__thread_park, .wake = edo__thread_wake, .yield = yield},
    .providers.random = {.draw = edo__system_draw, .fill = edo__system_fill},
};

static EDO__THREAD_LOCAL edo_task pseudo_task = {
    .runtime = &no_run, .deadline = EDO_FOREVER, .blocking = true, .on_thread = true};

__attribute__((used)) EDO__THREAD_LOCAL edo_task *edo__current; /* also from assembly */

__attribute__((noinline)) edo_task *edo__look_up_self(void) {
    __asm__ volatile(""); /* keeps a link-time optimiser from taking this for a pure function */
    edo_task *task = edo__current;
    return EDO__LIKELY(task) ? task : &pseudo_task;
}
