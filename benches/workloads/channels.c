/* Workloads whose tasks talk, through channels or a mutex. */
#include "workload.h"

enum { SENDERS = 4 };

struct party {
    const struct job *job;
    edo_chan *in, *out;
    uint64_t first;
};

static void start(edo_joinset *tasks, edo_fn fn, struct party *party) {
    EDO_ALWAYS(edo_joinset_spawn(tasks, NULL, fn, party, NULL) == 0, "task is spawned");
}

static int receive(const struct job *job, edo_chan *chan, uint64_t *number) {
    if (!job->timed) return edo_chan_recv(chan, number);
    EDO_TIMEOUT(EDO_SEC(10));
    return edo_chan_recv(chan, number);
}

static int answer(void *arg) {
    struct party *self = arg;
    const struct job job = *self->job; /* or it would share a cache line with the count */
    edo_chan *in = self->in, *out = self->out;
    for (uint64_t number; receive(&job, in, &number) == 0 && edo_chan_send(out, &number) == 0;) {
    }
    return 0;
}

static int sleep_long(void *arg) {
    return edo_sleep((edo_duration)edo_random_range(EDO_SEC(10), EDO_SEC(100)));
}

int ping(void *arg) {
    struct job *job = arg;
    for (unsigned i = 0; i < job->idle_timers; i++)
        EDO_ALWAYS(edo_spawn(NULL, sleep_long, NULL, NULL) == 0, "task is spawned");
    EDO_AUTO(edo_chan) questions = NULL;
    EDO_AUTO(edo_chan) answers = NULL;
    struct party partner = {.job = job};
    EDO_AUTO(edo_joinset) tasks = NULL;
    EDO_ALWAYS(edo_chan_new(&questions, sizeof(uint64_t), 1) == 0 &&
                   edo_chan_new(&answers, sizeof(uint64_t), 1) == 0 && edo_joinset_new(&tasks) == 0,
               "all is made");
    partner.in = questions;
    partner.out = answers;
    start(tasks, answer, &partner);
    uint64_t done = 0;
    for (uint64_t echo = 0; done < job->count; done++)
        EDO_ALWAYS(edo_chan_send(questions, &done) == 0 && receive(job, answers, &echo) == 0 &&
                       echo == done,
                   "the number comes back");
    edo_chan_close(questions);
    edo_joinset_next(tasks, NULL);
    job->done = done;
    return 0;
}

static int send_share(void *arg) {
    struct party *self = arg;
    edo_chan *out = self->out;
    for (uint64_t number = self->first, end = self->job->count; number < end; number += SENDERS)
        EDO_ALWAYS(edo_chan_send(out, &number) == 0, "the number is sent");
    return 0;
}

int fan_in(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_chan) chan = NULL;
    struct party senders[SENDERS];
    EDO_AUTO(edo_joinset) tasks = NULL;
    EDO_ALWAYS(edo_chan_new(&chan, sizeof(uint64_t), 1024) == 0 && edo_joinset_new(&tasks) == 0,
               "all is made");
    for (unsigned i = 0; i < SENDERS; i++) {
        senders[i] = (struct party){.job = job, .out = chan, .first = i};
        start(tasks, send_share, &senders[i]);
    }
    uint64_t done = 0, sum = 0;
    for (uint64_t number; done < job->count && edo_chan_recv(chan, &number) == 0; done++)
        sum += number;
    EDO_ALWAYS(sum == job->count * (job->count - 1) / 2, "each number arrives once");
    job->done = done;
    return 0;
}

struct guarded {
    edo_mutex *mutex;
    uint64_t count;
};

/* Without the yield, a task would never find the mutex held on one worker. */
static int take_turns(void *arg) {
    struct job *job = arg;
    struct guarded *guarded = job->shared;
    for (; job->done < job->count; job->done++) {
        EDO_ALWAYS(edo_mutex_lock(guarded->mutex) == 0, "the mutex is locked");
        uint64_t before = guarded->count;
        edo_yield();
        guarded->count = before + 1;
        edo_mutex_unlock(guarded->mutex);
    }
    return 0;
}

int contend(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_mutex) mutex = NULL;
    int rc = edo_mutex_new(&mutex);
    struct guarded guarded = {mutex, 0};
    job->shared = &guarded;
    if (rc == 0) rc = share_out(job, 64, take_turns);
    job->shared = NULL;
    job->done = guarded.count;
    return rc;
}
