/* Workloads that measure what idle things hold. */
#include "workload.h"

#include <stdatomic.h>

static _Atomic uint64_t sleepers;

static int sleep_until_aborted(void *arg) {
    sleepers++;
    EDO_ALWAYS(edo_sleep(EDO_SEC(3600)) == -ECANCELED, "task sleeps until the run ends");
    sleepers--;
    return 0;
}

int idle_tasks(void *arg) {
    struct job *job = arg;
    uint64_t before = bytes_held();
    for (uint64_t i = 0; i < job->count; i++) {
        int rc = edo_spawn(NULL, sleep_until_aborted, NULL, NULL);
        if (rc < 0) return rc;
    }
    /* A task that has not started has no stack yet, and would look cheap. */
    while (sleepers < job->count) {
        int rc = edo_sleep(EDO_MS(1));
        if (rc < 0) return rc;
    }
    job->bytes = bytes_held() - before;
    job->done = sleepers;
    return 0;
}

/* Call it as the spike ends. */
static int measure_what_stays(struct job *job, uint64_t before) {
    int rc = edo_sleep(EDO_SEC(10));
    uint64_t after = bytes_held();
    job->bytes = after > before ? after - before : 0;
    return rc;
}

static int wait_for_end(void *end) {
    sleepers++;
    return edo_token_wait(end);
}

int spike_of_tasks(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_token) end = NULL;
    EDO_AUTO(edo_joinset) tasks = NULL;
    EDO_ALWAYS(edo_token_new(&end, NULL) == 0 && edo_joinset_new(&tasks) == 0, "all is made");
    uint64_t before = bytes_held();
    for (uint64_t i = 0; i < job->count; i++) start_in(tasks, wait_for_end, end);
    while (sleepers < job->count) EDO_ALWAYS(edo_sleep(EDO_MS(1)) == 0, "the root sleeps");
    job->spike = bytes_held() - before;
    edo_token_cancel(end);
    while (edo_joinset_next(tasks, NULL) == 0) job->done++;
    return measure_what_stays(job, before);
}

int spike_of_items(void *arg) {
    struct job *job = arg;
    uint64_t item[8] = {0};
    EDO_AUTO(edo_chan) chan = NULL;
    EDO_ALWAYS(edo_chan_new(&chan, sizeof item, EDO_UNBOUNDED) == 0, "a channel is made");
    uint64_t before = bytes_held();
    for (; item[0] < job->count; item[0]++)
        EDO_ALWAYS(edo_chan_send(chan, item) == 0, "the item is sent");
    job->spike = bytes_held() - before;
    while (edo_chan_try_recv(chan, item) == 0 && item[0] == job->done) job->done++;
    return measure_what_stays(job, before);
}
