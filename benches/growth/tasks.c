/* Growth in the number of tasks, and of those that wait for one thing. */
#include "growth.h"

#include <stdlib.h>

static struct {
    size_t size;
    edo_mutex *mutex, **mutexes;
    edo_rwlock *rwlock;
    edo_chan *chan;
    edo_barrier *barrier;
    _Atomic size_t next;
} shared;

static int yield_often(void *arg) {
    for (int i = 0; i < 20; i++) edo_yield();
    return 0;
}

static int ready(void *size) {
    return run_many(*(size_t *)size, yield_often, NULL);
}

static int call_often(void *arg) {
    for (int i = 0; i < 20; i++) edo_chan_size(shared.chan);
    return 0;
}

static int preempted(void *size) {
    return edo_chan_new(&shared.chan, 1, 1) || run_many(*(size_t *)size, call_often, NULL);
}

static int sleep_often(void *arg) {
    for (int i = 0; i < 10; i++) edo_sleep((edo_duration)edo_random_range(1, EDO_SEC(10)));
    return 0;
}

static int timers(void *size) {
    return run_many(*(size_t *)size, sleep_often, NULL);
}

static int stalled(void *size) {
    return edo_sim_set_rate(EDO_INJECT_STALL, 0.05) || timers(size);
}

static int nothing(void *arg) {
    return 0;
}

static int one_after_another(void *size) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++) rc = run_many(1, nothing, NULL);
    return rc;
}

static int run_job(void *arg) {
    EDO_AUTO(edo_task) job = NULL;
    return edo_spawn_blocking(&job, sleep_often, NULL) || edo_join(job, NULL);
}

static int jobs(void *size) {
    return run_many(*(size_t *)size, run_job, NULL);
}

/* ---- Locks ---- */

static int hold_mutex(void *arg) {
    for (int i = 0; i < 5; i++) {
        if (edo_mutex_lock(shared.mutex) < 0) return 1;
        edo_yield();
        edo_mutex_unlock(shared.mutex);
    }
    return 0;
}

static int mutex_waiters(void *size) {
    return edo_mutex_new(&shared.mutex) || run_many(*(size_t *)size, hold_mutex, NULL);
}

static int hold_rwlock(void *arg) {
    bool writes = shared.next++ >= shared.size / 2;
    if ((writes ? edo_rwlock_write : edo_rwlock_read)(shared.rwlock) < 0) return 1;
    edo_sleep(EDO_MS(10));
    edo_rwlock_unlock(shared.rwlock);
    return 0;
}

static int rwlock_waiters(void *size) {
    shared.size = *(size_t *)size;
    return edo_rwlock_new(&shared.rwlock) || run_many(shared.size, hold_rwlock, NULL);
}

static int make_mutexes(size_t count) {
    shared.size = count;
    shared.mutexes = calloc(count, sizeof(void *));
    int rc = !shared.mutexes;
    for (size_t i = 0; rc == 0 && i < count; i++) rc = edo_mutex_new(&shared.mutexes[i]);
    return rc;
}

static int locks_held(void *size) {
    int rc = make_mutexes(*(size_t *)size);
    for (size_t i = 0; rc == 0 && i < shared.size; i++) rc = edo_mutex_lock(shared.mutexes[i]);
    for (size_t i = 0; rc == 0 && i < shared.size; i++) edo_mutex_unlock(shared.mutexes[i]);
    return rc;
}

/* Each task holds a lock, and then waits for the lock of the task before it. */
static int join_chain(void *arg) {
    size_t own = shared.next++;
    if (edo_mutex_lock(shared.mutexes[own]) < 0) return 1;
    edo_sleep(EDO_SEC(1) + EDO_MS(own ? own : shared.size));
    if (own > 0 && edo_mutex_lock(shared.mutexes[own - 1]) < 0) return 1;
    if (own > 0) edo_mutex_unlock(shared.mutexes[own - 1]);
    edo_mutex_unlock(shared.mutexes[own]);
    return 0;
}

static int chain_of_locks(void *size) {
    return make_mutexes(*(size_t *)size) || run_many(shared.size, join_chain, NULL);
}

/* NOLINTNEXTLINE(misc-no-recursion): through a spawn */
static int chain_of_joins(void *size) {
    size_t less = *(size_t *)size - 1;
    return less == 0 ? edo_sleep(EDO_SEC(1)) : run_many(1, chain_of_joins, &less);
}

/* ---- Channels, sets and barriers ---- */

static int send_or_receive(void *arg) {
    bool sends = shared.next++ < shared.size / 2;
    int rc = 0;
    for (int i = 0; rc == 0 && i < 10; i++)
        rc = sends ? edo_chan_send(shared.chan, &i) : edo_chan_recv(shared.chan, &(int){0});
    return rc;
}

static int channel_waiters(void *size) {
    shared.size = *(size_t *)size;
    return edo_chan_new(&shared.chan, sizeof(int), 1) ||
           run_many(shared.size, send_or_receive, NULL);
}

static int channel_items(void *size) {
    size_t count = *(size_t *)size;
    int rc = edo_chan_new(&shared.chan, sizeof count, count);
    for (size_t i = 0; rc == 0 && i < count; i++) rc = edo_chan_send(shared.chan, &i);
    for (size_t i = 0; rc == 0 && i < count; i++) rc = edo_chan_recv(shared.chan, &(size_t){0});
    return rc;
}

/* The deadlock search looks at the set each time that its owner waits with a lock held. */
static int set_under_lock(void *size) {
    EDO_AUTO(edo_mutex) outer = NULL;
    if (edo_mutex_new(&outer) < 0 || edo_mutex_lock(outer) < 0) return 1;
    int rc = mutex_waiters(size);
    edo_mutex_unlock(outer);
    return rc;
}

static int meet_often(void *arg) {
    for (int i = 0; i < 5; i++) {
        if (edo_barrier_wait(shared.barrier) < 0) return 1;
    }
    return 0;
}

static int barrier(void *size) {
    size_t count = *(size_t *)size;
    return edo_barrier_new(&shared.barrier, count) || run_many(count, meet_often, NULL);
}

#define MANY_CORES(kind) .options = {.workers = 4, .scheduler = EDO_SCHEDULER_##kind}

const struct growth_case task_cases[] = {
    {.name = "tasks-in-turn", .test = one_after_another, .size = 10000},
    {.name = "tasks-ready-one-core", .test = ready, .size = 2000, .options.workers = 1},
    {.name = "tasks-ready", .test = ready, .size = 2000, MANY_CORES(UNIFORM)},
    {.name = "tasks-ready-pct", .test = ready, .size = 2000, MANY_CORES(PCT)},
    {.name = "tasks-ready-starve", .test = ready, .size = 2000, MANY_CORES(STARVE)},
    {.name = "tasks-preempted", .test = preempted, .size = 2000, MANY_CORES(UNIFORM)},
    {.name = "tasks-stalled", .test = stalled, .size = 1000, MANY_CORES(UNIFORM)},
    {.name = "timers", .test = timers, .size = 2000},
    {.name = "jobs", .test = jobs, .size = 1000},
    {.name = "mutex-waiters", .test = mutex_waiters, .size = 2000},
    {.name = "rwlock-waiters", .test = rwlock_waiters, .size = 2000},
    {.name = "locks-held", .test = locks_held, .size = 20000},
    {.name = "chain-of-locks", .test = chain_of_locks, .size = 500},
    {.name = "chain-of-joins", .test = chain_of_joins, .size = 2000},
    {.name = "joinset-under-lock", .test = set_under_lock, .size = 2000},
    {.name = "channel-waiters", .test = channel_waiters, .size = 2000},
    {.name = "channel-items", .test = channel_items, .size = 50000},
    {.name = "barrier", .test = barrier, .size = 2000},
    {0},
};
