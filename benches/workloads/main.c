/* Runs one workload, and prints as JSON how much it did and the real time that it took. */
#include "workload.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const struct workload {
    const char *name;
    edo_fn root;
    struct job job;
} workloads[] = {
    {"spawn", spawn_and_join, {.batch = 1000}},
    {"spawn-10000", spawn_and_join, {.batch = 10000}},
    {"yield", yield_in_pair, {0}},
    {"http-server", http_server, {0}},
    {"heavy-server", http_server, {.service = HEAVY}},
    {"echo-server", http_server, {.service = ECHO}},
    {"sleepers", sleep_once_each, {0}},
    {"yield-many", yield_in_crowd, {0}},
    {"yield-mixed", yield_in_crowd, {.mixed = true}},
    {"compute", compute_in_slices, {0}},
    {"cached-read", cached_reads, {0}},
    {"append", appends, {0}},
    {"mutex", contend, {0}},
    {"mutex-groups", contend, {.groups = 64}},
    {"http-in-process", http_in_process, {0}},
    {"idle", idle_tasks, {0}},
    {"ping", ping, {0}},
    {"ping-groups", ping, {.groups = 64}},
    {"timed-ping", ping, {.timed = true}},
    {"timed-ping-1000", ping, {.timed = true, .idle_timers = 1000}},
    {"timed-ping-10000", ping, {.timed = true, .idle_timers = 10000}},
    {"timed-ping-groups", ping, {.timed = true, .groups = 64}},
    {"fan-in", fan_in, {0}},
    {"fan-in-groups", fan_in, {.groups = 64}},
#ifdef SIM
    {"sweep", NULL, {0}},
    {"sim-sleep", sleep_in_turn, {0}},
    {"sim-tcp", simulated_round_trips, {0}},
    {"sim-tcp-10", simulated_round_trips, {.idle_nodes = 10}},
    {"sim-tcp-100", simulated_round_trips, {.idle_nodes = 100}},
    {"sim-tcp-1000", simulated_round_trips, {.idle_nodes = 1000}},
#endif
};

int share_out(struct job *job, unsigned tasks, edo_fn fn) {
    struct share {
        _Alignas(128) struct job job; /* apart from its neighbours' cache lines */
        edo_task *task;
    } *shares = aligned_alloc(_Alignof(struct share), tasks * sizeof *shares);
    EDO_ALWAYS(shares, "there is memory");
    for (unsigned i = 0; i < tasks; i++) {
        shares[i].job = *job;
        shares[i].job.index = i;
        shares[i].job.count = (job->count + i) / tasks;
        EDO_ALWAYS(edo_spawn(&shares[i].task, fn, &shares[i].job, NULL) == 0, "task is spawned");
    }
    for (unsigned i = 0; i < tasks; i++) {
        int result = -1;
        EDO_ALWAYS(edo_join(shares[i].task, &result) == 0 && result == 0, "task does its share");
        edo_task_unref(shares[i].task);
        job->done += shares[i].job.done;
    }
    free(shares);
    return 0;
}

static int run_in_groups(void *arg) {
    struct workload *workload = arg;
    return share_out(&workload->job, workload->job.groups, workload->root);
}

static int run(struct workload *workload) {
    edo_options options = {.workers = workload->job.workers};
#ifdef SIM
    if (!workload->root) return sweep(&workload->job);
#endif
    return workload->job.groups ? edo_run(run_in_groups, workload, &options)
                                : edo_run(workload->root, &workload->job, &options);
}

static const struct workload *find_workload(const char *name) {
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        if (strcmp(workloads[i].name, name) == 0) return &workloads[i];
    return NULL;
}

/* Returns 0 for anything but a number from 1 to max. */
static uint64_t parse_positive(const char *text, uint64_t max) {
    char *end = NULL;
    uint64_t number = strtoull(text, &end, 10);
    return *end == '\0' && number <= max ? number : 0;
}

/* Only for use outside edo_run: inside a simulated run this clock is the virtual one. */
static int64_t real_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return EDO_SEC(now.tv_sec) + now.tv_nsec;
}

static int usage(const char *program) {
    fprintf(stderr, "usage: %s WORKLOAD WORKERS COUNT\nworkloads:", program);
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        fprintf(stderr, " %s", workloads[i].name);
    fputc('\n', stderr);
    return 2;
}

int main(int argc, char **argv) {
    if (argc != 4) return usage(argv[0]);
    const struct workload *found = find_workload(argv[1]);
    if (!found) return usage(argv[0]);
    struct workload workload = *found;
    struct job *job = &workload.job;
    job->workers = (unsigned)parse_positive(argv[2], EDO_MAX_WORKERS);
    job->count = parse_positive(argv[3], INT64_MAX);
    if (job->workers == 0 || job->count == 0) return usage(argv[0]);

    int64_t start = real_nanoseconds();
    int rc = run(&workload);
    int64_t elapsed = real_nanoseconds() - start;
    if (rc != 0) {
        fprintf(stderr, "%s: %s\n", argv[1], strerror(-rc));
        return 1;
    }
    printf("{\"done\": %" PRIu64 ", \"nanoseconds\": %" PRId64 ", \"bytes\": %" PRIu64 "}\n",
           job->done, elapsed, job->bytes);
    return 0;
}
