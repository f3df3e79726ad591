/* Runs each case at its size and at ten times that, and compares the CPU time and peak memory. */
#include "growth.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct growth_case *const tables[] = {node_cases,    task_cases,    libc_cases,
                                                   check_cases,   network_cases, disk_cases,
                                                   program_cases, NULL};

enum { ROUNDS = 3 };

/* Linear growth gives 10 and quadratic 100. The margin is for caches, which the larger size
 * outgrows, and for the logarithm of a heap or a tree. */
static const double max_ratio = 20, max_level_ratio = 2;

struct cost {
    double ms, mib;
};

/* Smaller differences from the empty run are noise. */
static const struct cost resolution = {.ms = 2, .mib = 1};

static edo_duration *last_work; /* shared with the process that runs a case */

int idle(void *arg) {
    return edo_sleep(EDO_FOREVER) != -ECANCELED;
}

int start_nodes(size_t count, edo_fn main, void *arg) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        char name[24];
        snprintf(name, sizeof name, "n%zu", i);
        rc = edo_sim_node_start(NULL, &(edo_node_options){.name = name, .main = main, .arg = arg});
    }
    return rc;
}

int spawn_many(size_t count, edo_fn fn, void *arg) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++) rc = edo_spawn(NULL, fn, arg, NULL);
    return rc;
}

int run_many(size_t count, edo_fn fn, void *arg) {
    EDO_AUTO(edo_joinset) set = NULL;
    edo_joined joined = {0};
    int rc = edo_joinset_new(&set);
    for (size_t i = 0; rc == 0 && i < count; i++) rc = edo_joinset_spawn(set, NULL, fn, arg, NULL);
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = edo_joinset_next(set, &joined) || joined.result;
    return rc;
}

static int empty(void *arg) {
    return 0;
}

static int run(const struct growth_case *c, size_t size) {
    edo_sim_options options = c->options;
    edo_sim_report report = {0};
    if (!options.seed) options.seed = 1;
    if (!options.seeds) options.seeds = 1;
    options.jobs = 1;
    options.quiet = true;
    if (c->prepare) c->prepare(size, &options);
    int rc = edo_sim_run(c->test, &size, &options, &report);
    *last_work = report.work;
    if (rc > 0) fprintf(stderr, "%s failed at size %zu: %s\n", c->name, size, report.failure);
    return rc != 0;
}

/* Lowers *least to the cost of one more run. A process's usage covers the children that it has
 * waited for, so the runner's and the seed's both count. */
static bool measure(const struct growth_case *c, size_t size, struct cost *least) {
    struct rusage used;
    int status;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) _exit(run(c, size));
    if (child < 0 || wait4(child, &status, 0, &used) != child || status != 0) return false;
    double ms = (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1e3 +
                (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e3;
    least->ms = fmin(least->ms, ms);
    least->mib = fmin(least->mib, (double)used.ru_maxrss / 1024);
    return true;
}

static struct cost above(struct cost cost, struct cost base) {
    return (struct cost){fmax(cost.ms - base.ms, resolution.ms),
                         fmax(cost.mib - base.mib, resolution.mib)};
}

static bool compare(const struct growth_case *c, struct cost base) {
    struct cost small = {INFINITY, INFINITY}, large = small;
    /* A run of over a second is not repeated. */
    for (int round = 0; round < ROUNDS && (round == 0 || large.ms < 1000); round++)
        if (!measure(c, c->size, &small) || !measure(c, 10 * c->size, &large)) return false;
    small = above(small, base);
    large = above(large, base);
    double cpu = large.ms / small.ms, memory = large.mib / small.mib;
    bool met = cpu <= max_ratio && memory <= (c->level_memory ? max_level_ratio : max_ratio);
    printf("| %-24s | %7zu | %5.0f | %6.0f | %5.1f | %5.0f | %6.0f | %5.1f | %-10s | %10.1f |\n",
           c->name, c->size, small.ms, large.ms, cpu, small.mib, large.mib, memory,
           met ? "met" : "**missed**", (large.ms + base.ms) * 1e6 / (double)*last_work);
    return true;
}

/* Returns how many cases match. With a base it measures them, and counts those that fail. */
static int each_match(const char *pattern, const struct cost *base, int *failed) {
    int matches = 0;
    for (size_t i = 0; tables[i]; i++) {
        for (const struct growth_case *c = tables[i]; c->name; c++) {
            if (fnmatch(pattern, c->name, 0) != 0) continue;
            matches++;
            if (base && !compare(c, *base)) ++*failed;
        }
    }
    return matches;
}

static int usage(const char *pattern) {
    if (*pattern != '-') fprintf(stderr, "no case matches \"%s\"\n", pattern);
    fputs("usage: ./dev bench growth [--race] [PATTERN...]\ncases:", stderr);
    for (size_t i = 0; tables[i]; i++)
        for (const struct growth_case *c = tables[i]; c->name; c++) fprintf(stderr, " %s", c->name);
    fputc('\n', stderr);
    return 2;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (each_match(argv[i], NULL, NULL) == 0) return usage(argv[i]);
    last_work =
        mmap(NULL, sizeof *last_work, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (last_work == MAP_FAILED) return 1;
    unsetenv("EDO_SEED");
    unsetenv("EDO_TRACE");
    struct cost base = {INFINITY, INFINITY};
    for (int round = 0; round < ROUNDS; round++)
        if (!measure(&(struct growth_case){.name = "empty", .test = empty}, 0, &base)) return 1;
    puts("| case                     |    size |    ms | at 10× | ratio |   MiB | at 10× | ratio "
         "| result     | CPU / work |\n|---|--:|--:|--:|--:|--:|--:|--:|---|--:|");
    int failed = 0;
    if (argc == 1) each_match("*", &base, &failed);
    for (int i = 1; i < argc; i++) each_match(argv[i], &base, &failed);
    return failed > 0;
}
