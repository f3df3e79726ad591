/* Runs one workload, and prints as JSON how much it did and the real time that it took. */
#include "workload.h"

#include <inttypes.h>
#include <pthread.h>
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
    {"idling-server", http_server, {.idles = true}},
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
    {"actor", actor, {0}},
    {"pipeline", pipeline, {0}},
    {"skynet", skynet, {0}},
    {"fan-out", fan_out, {0}},
    {"pool", limited_pool, {0}},
    {"thread-spawn", spawn_from_thread, {0}},
    {"run", count_run, {.rerun = true}},
    {"notify", notify_in_turn, {0}},
    {"notify-split", notify_in_turn, {.split = true}},
    {"unix-ping", unix_ping, {0}},
    {"tokens", cancel_waiters, {0}},
    {"tokens-alone", cancel_alone, {0}},
    {"broadcast", broadcast_to_all, {0}},
    {"burst", compute_in_bursts, {0}},
    {"beside", compute_beside_child, {0}},
    {"skewed", compute_on_one_worker, {0}},
    {"task-spike", spike_of_tasks, {0}},
    {"channel-spike", spike_of_items, {0}},
    {"heartbeat", heartbeat, {0}},
    {"yield-if-due", yield_when_due, {0}},
    {"spawn-on-each", spawn_on_each, {0}},
    {"notify-ring", go_round, {0}},
    {"pipe-ring", go_round, {.piped = true}},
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
        shares[i].task = start(fn, &shares[i].job);
    }
    for (unsigned i = 0; i < tasks; i++) {
        finish(shares[i].task);
        job->done += shares[i].job.done;
    }
    free(shares);
    return 0;
}

static int run_body(void *arg) {
    struct workload *workload = arg;
    struct job *job = &workload->job;
    return job->groups ? share_out(job, job->groups, workload->root) : workload->root(job);
}

/* The root itself never moves. */
static int run_body_in_task(void *workload) {
    finish(start(run_body, workload));
    return 0;
}

static int run(struct workload *workload) {
    struct job *job = &workload->job;
    edo_options options = {.workers = job->workers, .migratable = job->migratable};
#ifdef SIM
    if (!workload->root) return sweep(job);
#endif
    int rc = 0;
    for (uint64_t left = job->rerun ? job->count : 1; left > 0 && rc == 0; left--)
        rc = edo_run(job->migratable ? run_body_in_task : run_body, workload, &options);
    return rc;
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

/* Only for use outside edo_run: inside a simulated run the clocks are virtual. */
static int64_t nanoseconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return EDO_SEC(now.tv_sec) + now.tv_nsec;
}

static void *do_nothing(void *arg) {
    return arg;
}

/* Until a process has had one, edo and glibc leave out their locked instructions. */
static void have_second_thread(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) != 0) abort();
    pthread_join(thread, NULL);
}

static int usage(const char *program) {
    fprintf(stderr, "usage: %s [migratable] WORKLOAD WORKERS COUNT\nworkloads:", program);
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        fprintf(stderr, " %s", workloads[i].name);
    fputc('\n', stderr);
    return 2;
}

int main(int argc, char **argv) {
    const char *program = argv[0];
    bool migratable = argc > 1 && strcmp(argv[1], "migratable") == 0;
    argv += migratable;
    if (argc != 4 + migratable) return usage(program);
    const struct workload *found = find_workload(argv[1]);
    if (!found) return usage(program);
    struct workload workload = *found;
    struct job *job = &workload.job;
    job->migratable = migratable;
    job->workers = (unsigned)parse_positive(argv[2], EDO_MAX_WORKERS);
    job->count = parse_positive(argv[3], INT64_MAX);
    if (job->workers == 0 || job->count == 0) return usage(program);

    have_second_thread();
    int64_t elapsed = -nanoseconds_on(CLOCK_MONOTONIC);
    int64_t cpu = -nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID);
    int rc = run(&workload);
    cpu += nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID);
    elapsed += nanoseconds_on(CLOCK_MONOTONIC);
    if (rc != 0) {
        fprintf(stderr, "%s: %s\n", argv[1], strerror(-rc));
        return 1;
    }
    printf("{\"done\": %" PRIu64 ", \"nanoseconds\": %" PRId64 ", \"cpu\": %" PRId64
           ", \"peak\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"spike\": %" PRIu64
           ", \"p99\": %" PRId64 "}\n",
           job->done, elapsed, cpu, peak_bytes(), job->bytes, job->spike, job->p99);
    return 0;
}
