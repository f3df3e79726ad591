/* Workloads that go from each worker to the next, one operation at a time, for cores.py. */
#include "workload.h"

#include <stdlib.h>

static void start_on(unsigned worker, edo_task **out, edo_fn fn, void *arg) {
    EDO_ALWAYS(edo_spawn(out, fn, arg, &(edo_spawn_options){.worker = EDO_WORKER(worker)}) == 0,
               "task is spawned");
}

static int tell_worker(void *arg) {
    return edo_worker_index();
}

int spawn_on_each(void *arg) {
    struct job *job = arg;
    EDO_ALWAYS(job->workers > 1, "there is another worker");
    for (; job->done < job->count; job->done++) {
        unsigned worker = 1 + (unsigned)(job->done % (job->workers - 1));
        EDO_AUTO(edo_task) task = NULL;
        start_on(worker, &task, tell_worker, NULL);
        int result = -1;
        EDO_ALWAYS(edo_join(task, &result) == 0 && result == (int)worker, "it ran on that worker");
    }
    return 0;
}

/* It is reached through either the notify or the pipe. */
struct station {
    _Alignas(128) edo_notify *notify;
    edo_stream *reader, *writer;
    const struct station *next;
    uint64_t laps;
    int worker;
    edo_task *task;
};

static int pass_to(const struct station *station) {
    if (station->writer) return edo_write_all(station->writer, "", 1, NULL);
    edo_notify_one(station->notify);
    return 0;
}

static int relay(void *arg) {
    const struct station *self = arg;
    EDO_ALWAYS(edo_worker_index() == self->worker, "each station has its own worker");
    for (uint64_t lap = 0; lap < self->laps; lap++) {
        char byte = 0;
        int rc = self->reader ? edo_read_exact(self->reader, &byte, 1, NULL)
                              : edo_notify_wait(self->notify);
        EDO_ALWAYS(rc == 0 && pass_to(self->next) == 0, "the turn comes and goes");
    }
    return 0;
}

int go_round(void *arg) {
    struct job *job = arg;
    struct station *ring = aligned_alloc(_Alignof(struct station), job->workers * sizeof *ring);
    EDO_ALWAYS(ring, "there is memory");
    for (unsigned i = 0; i < job->workers; i++) {
        ring[i] = (struct station){.next = &ring[(i + 1) % job->workers],
                                   .laps = job->count / job->workers,
                                   .worker = (int)i};
        int rc = job->piped ? edo_pipe(&ring[i].reader, &ring[i].writer)
                            : edo_notify_new(&ring[i].notify);
        EDO_ALWAYS(rc == 0, "a station is made");
    }
    for (unsigned i = 0; i < job->workers; i++) start_on(i, &ring[i].task, relay, &ring[i]);
    int rc = pass_to(ring);
    for (unsigned i = 0; i < job->workers; i++) finish(ring[i].task);
    for (unsigned i = 0; i < job->workers; i++) {
        job->done += ring[i].laps;
        edo_notify_unref(ring[i].notify);
        edo_stream_unref(ring[i].reader);
        edo_stream_unref(ring[i].writer);
    }
    free(ring);
    return rc;
}
