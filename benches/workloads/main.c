/* Runs one workload, and prints as JSON how much it did and the real time that it took. */
#include "workload.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const struct {
    const char *name;
    edo_fn root;
} workloads[] = {
    {"spawn", spawn_and_join},    {"yield", yield_in_pair},
    {"http-server", http_server}, {"http-in-process", http_in_process},
    {"idle", idle_tasks},
};

static edo_fn find_workload(const char *name) {
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        if (strcmp(workloads[i].name, name) == 0) return workloads[i].root;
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
    edo_fn root = find_workload(argv[1]);
    struct job job = {
        .workers = (unsigned)parse_positive(argv[2], EDO_MAX_WORKERS),
        .count = parse_positive(argv[3], INT64_MAX),
    };
    if (!root || job.workers == 0 || job.count == 0) return usage(argv[0]);

    int64_t start = real_nanoseconds();
    int rc = edo_run(root, &job, &(edo_options){.workers = job.workers});
    int64_t elapsed = real_nanoseconds() - start;
    if (rc != 0) {
        fprintf(stderr, "%s: %s\n", argv[1], strerror(-rc));
        return 1;
    }
    printf("{\"done\": %" PRIu64 ", \"nanoseconds\": %" PRId64 ", \"bytes\": %" PRIu64 "}\n",
           job.done, elapsed, job.bytes);
    return 0;
}
