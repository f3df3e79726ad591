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
    {"spawn", spawn_and_join, {0}},
    {"yield", yield_in_pair, {0}},
    {"http-server", http_server, {0}},
    {"http-in-process", http_in_process, {0}},
    {"idle", idle_tasks, {0}},
    {"ping", ping, {0}},
    {"ping-apart", ping, {.apart = true}},
    {"timed-ping", ping, {.timed = true}},
    {"timed-ping-apart", ping, {.timed = true, .apart = true}},
    {"fan-in", fan_in, {0}},
    {"fan-in-apart", fan_in, {.apart = true}},
#ifdef SIM
    {"sim-tcp", simulated_round_trips, {0}},
    {"sim-tcp-10", simulated_round_trips, {.idle_nodes = 10}},
    {"sim-tcp-100", simulated_round_trips, {.idle_nodes = 100}},
    {"sim-tcp-1000", simulated_round_trips, {.idle_nodes = 1000}},
#endif
};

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
    const struct workload *workload = find_workload(argv[1]);
    if (!workload) return usage(argv[0]);
    struct job job = workload->job;
    job.workers = (unsigned)parse_positive(argv[2], EDO_MAX_WORKERS);
    job.count = parse_positive(argv[3], INT64_MAX);
    if (job.workers == 0 || job.count == 0) return usage(argv[0]);

    int64_t start = real_nanoseconds();
    int rc = edo_run(workload->root, &job, &(edo_options){.workers = job.workers});
    int64_t elapsed = real_nanoseconds() - start;
    if (rc != 0) {
        fprintf(stderr, "%s: %s\n", argv[1], strerror(-rc));
        return 1;
    }
    printf("{\"done\": %" PRIu64 ", \"nanoseconds\": %" PRId64 ", \"bytes\": %" PRIu64 "}\n",
           job.done, elapsed, job.bytes);
    return 0;
}
