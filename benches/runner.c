/* Measures the runner: how many runs a search takes to find a planted bug, and what a seed costs.
 */
#include <edo/sim.h>

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* ---- The bugs ---- */

enum { STEPS = 16, TRIALS = 11 };

static int writer_at, reader_at;
static bool saw_first_window;

static int writer(void *arg) {
    for (writer_at = 1; writer_at <= STEPS; writer_at++) edo_yield();
    return 0;
}

/* Depth 2: the reader's first step falls between the writer's last two. Depth 3: and so does every
 * step up to the middle of the reader, whose next then comes after the writer has finished. */
static int reader(void *depth) {
    saw_first_window = writer_at == STEPS;
    EDO_ALWAYS(!saw_first_window || *(const int *)depth > 2, "depth 2");
    for (reader_at = 1; reader_at <= STEPS; reader_at++) {
        int before = writer_at;
        edo_yield();
        EDO_ALWAYS(!(saw_first_window && reader_at == STEPS / 2 && writer_at != before), "depth 3");
    }
    return 0;
}

static int ordering_bug(void *depth) {
    int rc = edo_spawn(NULL, writer, NULL, NULL);
    if (rc == 0) rc = edo_spawn(NULL, reader, depth, NULL);
    return rc < 0 ? rc : edo_sleep(1);
}

static bool one_in_20(void) {
    return edo_sleep(EDO_MS(1)) == 0 && edo_random_range(0, 20) == 0;
}

static int gated_bug(void *arg) {
#define GATE(name)              \
    if (!one_in_20()) return 0; \
    EDO_REACHABLE(name)
    GATE("first");
    GATE("second");
    GATE("third");
    GATE("fourth");
    GATE("fifth");
    return 1;
}

/* ---- Runs until the first failure ---- */

static edo_sim_report sweep(edo_fn test, void *arg, edo_sim_options options) {
    edo_sim_report report;
    options.quiet = true;
    if (edo_sim_run(test, arg, &options, &report) < 0) exit(1);
    return report;
}

/* The plain search would take hours, so it gets just enough runs to decide the target: as many as
 * all trials of the other took, over the target, three times over. Failures in those estimate its
 * mean; with none, it lies above a third of them with a confidence of 95%. */
static void compare(const char *bug, edo_fn test, void *arg, const char *name,
                    edo_sim_options smart, double target) {
    double total = 0;
    for (uint64_t trial = 1; trial <= TRIALS; trial++) {
        smart.seed = trial << 32;
        smart.seeds = 10000000;
        edo_sim_report report = sweep(test, arg, smart);
        EDO_ALWAYS(report.seeds_failed == 1, "the search finds the bug");
        total += (double)report.seeds_run;
    }
    double mean = total / TRIALS;
    edo_sim_options plain = {.seed = 1,
                             .seeds = (uint64_t)(3.3 * mean / target),
                             .scheduler = EDO_SCHEDULER_UNIFORM,
                             .keep_going = true};
    uint64_t failed = sweep(test, arg, plain).seeds_failed;
    double plain_mean = (double)plain.seeds / (double)(failed ? failed : 3);
    printf("| %s | %s | %.0f | %s%.0f (%llu failures in %llu) | %s%.3f | ≤ %g | %s |\n", bug, name,
           mean, failed ? "" : "> ", plain_mean, (unsigned long long)failed,
           (unsigned long long)plain.seeds, failed ? "" : "< ", mean / plain_mean, target,
           mean / plain_mean <= target ? "met" : "**missed**");
    fflush(stdout);
}

/* ---- The cost of a seed ---- */

enum { FORKS = 2000, ROUNDS = 5 };

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int empty(void *arg) {
    return 0;
}

static void fork_and_wait(unsigned jobs) {
    for (int i = 0; i < FORKS; i++) {
        pid_t child = fork();
        if (child == 0) _exit(0);
        EDO_ALWAYS(waitpid(child, NULL, 0) == child, "the child is awaited");
    }
}

static void empty_seeds(unsigned jobs) {
    sweep(empty, NULL, (edo_sim_options){.seed = 1, .seeds = FORKS, .jobs = jobs});
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void compare_with_fork(void) {
    void (*const ways[])(unsigned jobs) = {fork_and_wait, empty_seeds, empty_seeds};
    double samples[3][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        for (unsigned way = 0; way < 3; way++) {
            double start = microseconds();
            ways[way](way == 1);
            samples[way][round] = (microseconds() - start) / FORKS;
        }
    }
    puts("| an empty seed | real time | a bare fork and wait | ratio | target | result "
         "|\n|---|---|---|---|---|---|");
    for (int way = 0; way < 3; way++) {
        qsort(samples[way], ROUNDS, sizeof(double), ascending);
        double seed = samples[way][ROUNDS / 2], bare = samples[0][ROUNDS / 2];
        if (way > 0)
            printf("| %s | %.0f µs | %.0f µs | %.2f | < 1.5 | %s |\n",
                   way == 1 ? "one job" : "a job for each CPU", seed, bare, seed / bare,
                   seed < 1.5 * bare ? "met" : "**missed**");
    }
}

static void show_memory(uint64_t most) {
    puts("| seeds | the runner's peak memory |\n|---|---|");
    for (uint64_t seeds = 1000; seeds <= most; seeds *= seeds * 1000 <= most ? 1000 : 10) {
        sweep(gated_bug, NULL, (edo_sim_options){.seed = 1, .seeds = seeds, .keep_going = true});
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        printf("| %llu | %ld KiB |\n", (unsigned long long)seeds, usage.ru_maxrss);
    }
}

int main(int argc, char **argv) {
    const char *what = argc == 2 ? argv[1] : "";
    if (*what == 'c') {
        compare_with_fork();
    } else if (*what == 'm') {
        show_memory(1000000);
    } else if (*what == 's') {
        puts("| bug | search | mean runs | uniform, independent seeds | ratio | target | result "
             "|\n|---|---|---|---|---|---|---|");
        edo_sim_options pct = {.scheduler = EDO_SCHEDULER_PCT};
        compare("ordering, depth 2", ordering_bug, &(int){2}, "PCT", pct, 0.1);
        compare("ordering, depth 3", ordering_bug, &(int){3}, "PCT", pct, 0.1);
        compare("five 1-in-20 events", gated_bug, NULL, "exploration",
                (edo_sim_options){.search = EDO_SEARCH_EXPLORE}, 0.01);
    } else {
        fprintf(stderr, "usage: %s cost | memory | search\n", argv[0]);
        return 2;
    }
    return 0;
}
