/* Workloads for the other things that a task waits for: locks, watches, ticks and jobs. */
#include "workload.h"

#include <unistd.h>

enum { LOCKERS = 64, TICKERS = 1000, ABORTED = 100 };

int lock_alone(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_mutex) mutex = NULL;
    EDO_ALWAYS(edo_mutex_new(&mutex) == 0, "a mutex is made");
    for (; job->done < job->count && edo_mutex_lock(mutex) == 0; edo_mutex_unlock(mutex))
        job->done++;
    return 0;
}

struct guarded {
    edo_rwlock *lock;
    uint64_t writes; /* twice each, so odd during one */
};

static int read_and_write(void *arg) {
    struct job *job = arg;
    struct guarded *shared = job->shared;
    for (; job->done < job->count; job->done++) {
        bool writes = (job->done + job->index) % 8 == 0;
        int rc = writes ? edo_rwlock_write(shared->lock) : edo_rwlock_read(shared->lock);
        EDO_ALWAYS(rc == 0 && shared->writes % 2 == 0, "no one else writes");
        if (writes) shared->writes++;
        edo_yield();
        if (writes) shared->writes++;
        edo_rwlock_unlock(shared->lock);
    }
    return 0;
}

int share_rwlock(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_rwlock) lock = NULL;
    EDO_ALWAYS(edo_rwlock_new(&lock) == 0, "a lock is made");
    struct guarded shared = {.lock = lock};
    job->shared = &shared;
    int rc = share_out(job, LOCKERS, read_and_write);
    job->shared = NULL;
    return rc;
}

struct mirror {
    edo_watcher *from;
    edo_watch *to;
};

static int mirror_values(void *arg) {
    const struct mirror self = *(struct mirror *)arg;
    for (uint64_t value; edo_watcher_recv(self.from, &value) == 0;) edo_watch_send(self.to, &value);
    return 0;
}

int watch_in_turn(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_watch) there = NULL;
    EDO_AUTO(edo_watch) back = NULL;
    EDO_AUTO(edo_watcher) theirs = NULL;
    EDO_AUTO(edo_watcher) ours = NULL;
    uint64_t value = 0, done = 0;
    EDO_ALWAYS(edo_watch_new(&there, sizeof value, &value, NULL) == 0 &&
                   edo_watch_new(&back, sizeof value, &value, NULL) == 0 &&
                   edo_watch_subscribe(&theirs, there) == 0 &&
                   edo_watch_subscribe(&ours, back) == 0,
               "all is made");
    edo_task *partner = start(mirror_values, &(struct mirror){theirs, back});
    for (; done < job->count; done++)
        EDO_ALWAYS(edo_watch_send(there, &done) == 0 && edo_watcher_recv(ours, &value) == 0 &&
                       value == done,
                   "the value comes back");
    edo_watch_close(there);
    finish(partner);
    job->done = done;
    return 0;
}

struct feeder {
    edo_chan *chan;
    uint64_t count;
};

static int feed(void *arg) {
    const struct feeder self = *(struct feeder *)arg;
    int rc = 0;
    for (uint64_t i = 0; i < self.count && rc == 0; i++) rc = edo_chan_send(self.chan, &i);
    return rc;
}

int select_on_channels(void *arg) {
    struct job *job = arg;
    struct feeder feeders[2];
    edo_task *tasks[2];
    uint64_t item = 0, next[2] = {0};
    for (unsigned i = 0; i < 2; i++) {
        feeders[i].count = (job->count + i) / 2;
        EDO_ALWAYS(edo_chan_new(&feeders[i].chan, sizeof item, 64) == 0, "a channel is made");
        tasks[i] = start(feed, &feeders[i]);
    }
    for (; job->done < job->count; job->done++) {
        edo_case cases[] = {edo_on_recv(feeders[0].chan, &item),
                            edo_on_recv(feeders[1].chan, &item)};
        int ready = edo_select(cases, 2);
        EDO_ALWAYS(ready >= 0 && item == next[ready], "each number arrives in its turn");
        next[ready]++;
    }
    for (unsigned i = 0; i < 2; i++) {
        finish(tasks[i]);
        edo_chan_unref(feeders[i].chan);
    }
    return 0;
}

static int tick(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_interval) interval = NULL;
    int rc = edo_interval_new(&interval, edo_now(), EDO_MS(1), EDO_MISSED_BURST);
    while (rc == 0 && job->done < job->count && (rc = edo_interval_tick(interval, NULL)) == 0)
        job->done++;
    return rc;
}

int tick_in_crowd(void *job) {
    return share_out(job, TICKERS, tick);
}

static int sleep_long(void *arg) {
    return edo_sleep(EDO_SEC(3600));
}

int abort_sleepers(void *arg) {
    struct job *job = arg;
    for (edo_task *tasks[ABORTED]; job->done < job->count;) {
        for (int i = 0; i < ABORTED; i++) tasks[i] = start(sleep_long, NULL);
        edo_yield();
        for (int i = 0; i < ABORTED; i++) edo_abort(tasks[i]);
        for (int i = 0; i < ABORTED; i++, job->done++) {
            int result = 0;
            EDO_ALWAYS(edo_join(tasks[i], &result) == 0 && result == -ECANCELED, "it is aborted");
            edo_task_unref(tasks[i]);
        }
    }
    return 0;
}

int run_blocking_jobs(void *arg) {
    const struct job *job = arg;
    for (uint64_t left = job->count; left > 0; left--) {
        edo_task *task = NULL;
        EDO_ALWAYS(edo_spawn_blocking(&task, count_run, arg) == 0, "job is spawned");
        finish(task);
    }
    return 0;
}

static int meet(void *arg) {
    struct job *job = arg;
    for (uint64_t left = job->count; left > 0; left--) {
        int rc = edo_barrier_wait(job->shared);
        if (rc < 0) return rc;
        job->done += (uint64_t)rc * LOCKERS; /* one leads each meeting */
    }
    return 0;
}

int meet_at_barrier(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_barrier) barrier = NULL;
    EDO_ALWAYS(job->count % LOCKERS == 0, "all come to each meeting");
    EDO_ALWAYS(edo_barrier_new(&barrier, LOCKERS) == 0, "a barrier is made");
    job->shared = barrier;
    return share_out(job, LOCKERS, meet);
}

int count_in_waitgroup(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_waitgroup) group = NULL;
    EDO_ALWAYS(edo_waitgroup_new(&group) == 0, "a group is made");
    for (uint64_t left = job->count; left > 0; left--)
        job->done += edo_waitgroup_add(group, 1) == 0 && edo_waitgroup_done(group) == 0 &&
                     edo_waitgroup_wait(group) == 0;
    return 0;
}

int call_once_again(void *arg) {
    struct job *job = arg, counted = {0};
    EDO_AUTO(edo_once) once = NULL;
    EDO_ALWAYS(edo_once_new(&once) == 0, "a once is made");
    uint64_t done = 0;
    while (done < job->count && edo_once_call(once, count_run, &counted) == 0) done++;
    EDO_ALWAYS(counted.done == 1, "the function runs once");
    job->done = done;
    return 0;
}

int call_once_each(void *arg) {
    const struct job *job = arg;
    for (uint64_t left = job->count; left > 0; left--) {
        EDO_AUTO(edo_once) once = NULL;
        EDO_ALWAYS(edo_once_new(&once) == 0 && edo_once_call(once, count_run, arg) == 0,
                   "the function runs");
    }
    return 0;
}

/* The size is in microseconds. */
static int sleep_in_libc(void *arg) {
    const struct job *job = arg;
    return job->size == 0 || usleep((useconds_t)job->size) == 0 ? count_run(arg) : -errno;
}

/* The twin says why it yields. */
int block_in_turn(void *arg) {
    const struct job *job = arg;
    for (uint64_t left = job->count; left > 0; left--) {
        EDO_ALWAYS(edo_block_in_place(sleep_in_libc, arg) == 0, "the function runs");
        edo_yield();
    }
    return 0;
}

struct turns {
    edo_mutex *mutex;
    edo_cond *changed;
    uint64_t taken;
};

static int await_turns(void *arg) {
    struct job *job = arg;
    struct turns *turns = job->shared;
    for (; job->done < job->count; job->done++) {
        EDO_ALWAYS(edo_mutex_lock(turns->mutex) == 0, "the mutex is locked");
        while (turns->taken % 2 == job->index) /* the second has the larger share */
            EDO_ALWAYS(edo_cond_wait(turns->changed, turns->mutex) == 0, "a signal comes");
        turns->taken++;
        edo_mutex_unlock(turns->mutex);
        edo_cond_signal(turns->changed);
    }
    return 0;
}

int signal_in_turn(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_mutex) mutex = NULL;
    EDO_AUTO(edo_cond) changed = NULL;
    EDO_ALWAYS(edo_mutex_new(&mutex) == 0 && edo_cond_new(&changed) == 0, "all is made");
    struct turns turns = {.mutex = mutex, .changed = changed};
    job->shared = &turns;
    int rc = share_out(job, 2, await_turns);
    job->shared = NULL;
    return rc;
}
