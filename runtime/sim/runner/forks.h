/* Performs runs in forked processes, several at a time, and hands their verdicts over in order. */
#ifndef EDO_RUNTIME_SIM_RUNNER_FORKS_H
#define EDO_RUNTIME_SIM_RUNNER_FORKS_H

#include "runtime/sim/core/plan.h"

/* The callbacks must neither call malloc nor map memory, or a run's addresses would depend on
 * earlier ones. */
struct edo__batch {
    unsigned jobs;
    /* Repeat each run that passes at other addresses, and compare the draws. If second_run_argv is
     * set, the fork executes the program anew with it, and that process must call
     * edo__forks_second_run for the test with test_number. */
    bool check_determinism;
    char *const *second_run_argv;
    size_t test_number;
    /* Fills in the plan of run number `index`. What it points to need last only until the next
     * call. False means no run for now: it is asked again later, unless every run so far has been
     * judged, which ends the batch. */
    bool (*plan)(struct edo__batch *batch, uint64_t index, struct edo__plan *plan);
    /* `judge` gets each verdict, in order of index. `tick` may be NULL, and is called at least
     * every 20 ms. Either returns false to stop the batch. */
    bool (*judge)(struct edo__batch *batch, const struct edo__plan *plan,
                  const struct edo__verdict *verdict);
    bool (*tick)(struct edo__batch *batch);

    /* For `tick`: the oldest run that is under way, since no later one is judged before it. */
    struct edo__progress {
        uint64_t seed, steps;
        edo_duration age, stalled; /* real time since it began, and since its step did */
    } oldest;
};

/* 0, -EINTR after an interruption, or an error, which it logs, if a run could not be started. No
 * process outlives the call. */
int edo__forks_run(struct edo__batch *batch);

struct edo__run_result {
    uint64_t steps;
    struct edo__failure failure;
};

/* A batch of one run. */
int edo__forks_run_one(const struct edo__plan *plan, struct edo__run_result *outcome);
/* The same for a second run, with the batch's second_run_argv and test_number. */
int edo__forks_run_anew(const struct edo__plan *plan, char *const *argv, size_t test_number,
                        struct edo__run_result *outcome);

/* The number of the test whose second run this process was started for, or -1. */
ssize_t edo__forks_test_to_repeat(void);
_Noreturn void edo__forks_second_run(struct edo__plan plan);

/* The host's CLOCK_MONOTONIC. */
edo_instant edo__real_now(void);

/* ---- interrupt.c ---- */

/* Between these two calls, SIGINT and SIGTERM stop the batches instead of the process, unless the
 * program handles them. The second call raises such a signal again, with its default action. */
void edo__interruptions_catch(void);
void edo__interruptions_release(void);
int edo__interruption(void); /* the signal, or 0 */

#endif
