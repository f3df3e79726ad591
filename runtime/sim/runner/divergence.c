/* The canary's second run differs from the first in many ways at once. Here a first run keeps a
 * transcript, and second runs that differ in one way each are compared with it. */
#include "runtime/sim/runner/divergence.h"

#include "runtime/sim/core/memfile.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/runner/forks.h"
#include "runtime/sim/runner/text.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define OUTSIDE                                                                                \
    "likely source: outside the run, such as rdtsc, rdrand or a file of the host's; the runs " \
    "diverge even at the same addresses"

static const struct experiment {
    unsigned perturbs;
    bool restarts;
    const char *conclusion;
} experiments[] = {
    {0, false, OUTSIDE},
    {EDO__GARBAGE, false, "likely source: memory that was never written, or was freed"},
    {EDO__HEAP_ORDER, false, "likely source: the address of a heap block"},
    {EDO__MAPPINGS, false,
     "likely source: the address of a stack, a large block or another mapping"},
    {EDO__THREAD_ID, false,
     "likely source: pthread_self on a node's first worker, which is an address; make those calls "
     "on "
     "a thread or in a job"},
    {0, true, "likely source: the address of code, a global or a thread-local"},
    {EDO__GARBAGE | EDO__HEAP_ORDER | EDO__MAPPINGS, true,
     "likely source: an address, or memory that was never written"},
};

struct inquiry {
    const struct edo__settings *settings;
    struct edo__plan plan;
    struct edo__run_result first, second, again;
};

static edo_sim_outcome run_second(struct inquiry *inquiry, unsigned perturbs, bool restarts,
                                  struct edo__run_result *result) {
    const struct edo__settings *settings = inquiry->settings;
    assert(inquiry->plan.mode == EDO__SECOND_RUN);
    inquiry->plan.perturbs = perturbs;
    int rc = edo__forks_run_anew(&inquiry->plan, restarts ? settings->second_run_argv : NULL,
                                 settings->number, result);
    return rc < 0 ? EDO_SIM_PASSED : result->failure.outcome;
}

static bool diverges(struct inquiry *inquiry, const struct experiment *experiment) {
    bool repeats_first = !experiment->perturbs && experiment->restarts;
    if (repeats_first && !inquiry->settings->second_run_argv) return false;
    return run_second(inquiry, experiment->perturbs, experiment->restarts, &inquiry->second) ==
           EDO_SIM_DIVERGED;
}

/* A source outside the run may let the first experiment pass by chance. */
static bool is_by_chance(struct inquiry *inquiry, const struct experiment *experiment) {
    if (run_second(inquiry, 0, false, &inquiry->again) == EDO_SIM_DIVERGED) return true;
    if (experiment->restarts) return false;
    run_second(inquiry, experiment->perturbs, false, &inquiry->again);
    return strcmp(inquiry->again.failure.cause, inquiry->second.failure.cause) != 0;
}

/* The kernel's clock reads the counter too. */
static const char *source_outside(struct inquiry *inquiry) {
    const char *frames = inquiry->again.failure.backtrace;
    if (run_second(inquiry, EDO__NO_CYCLE_COUNTER, false, &inquiry->again) != EDO_SIM_CRASH ||
        !*frames || strstr(frames, "vdso"))
        return OUTSIDE;
    return edo__format("likely source: rdtsc, in %.*s; the runs diverge even at the same addresses",
                       (int)strcspn(frames, "\n"), frames);
}

static const char *find_source(struct inquiry *inquiry) {
    for (const struct experiment *each = experiments; each < experiments + EDO__COUNT(experiments);
         each++) {
        if (!diverges(inquiry, each)) continue;
        return each == experiments || is_by_chance(inquiry, each) ? source_outside(inquiry)
                                                                  : each->conclusion;
    }
    return NULL;
}

/* The second run is gone, but a first one that makes the same draw still shows where it was, and
 * what depends on addresses until then. */
static void describe_first_run(struct inquiry *inquiry, struct edo__failure *failure) {
    const struct edo__failure *stopped = &inquiry->second.failure;
    const char *end_of_first = strstr(failure->cause, ", the second ");
    assert(end_of_first);
    inquiry->plan.diverge_at = failure->divergence.draw;
    if (!diverges(inquiry, &experiments[EDO__COUNT(experiments) - 1]) ||
        strncmp(stopped->cause, failure->cause, (size_t)(end_of_first - failure->cause)) != 0)
        return;
    failure->divergence = stopped->divergence;
    struct edo__witness *second = &failure->divergence.second;
    if (*failure->task)
        (void)snprintf(second->text, sizeof second->text, "%.200s on node %.150s made the draw",
                       failure->task, failure->node);
    else
        stpcpy(second->text, "no task was running");
}

static void inquire(struct inquiry *inquiry, struct edo__failure *failure) {
    struct edo__plan *plan = &inquiry->plan;
    if (edo__forks_run_one(plan, &inquiry->first) < 0) return;
    plan->mode = EDO__SECOND_RUN;
    plan->expected = plan->record_to;
    plan->record_to = 0;
    const char *source = inquiry->first.failure.outcome ? NULL : find_source(inquiry);
    if (source) {
        uint64_t place = failure->place;
        *failure = inquiry->second.failure;
        failure->place = place;
    } else {
        describe_first_run(inquiry, failure);
        source =
            "likely source: an address that seldom matters, or state that outlasts a run, such "
            "as a file of the host's; further runs did not diverge";
    }
    *stpncpy(failure->divergence.source, source, sizeof failure->divergence.source - 1) = '\0';
}

void edo__explain_divergence(const struct edo__settings *settings, struct edo__plan plan,
                             struct edo__failure *failure) {
    assert(failure->outcome == EDO_SIM_DIVERGED);
    assert(plan.mode == EDO__FRESH);
    plan.record_to = edo__memfile_new();
    plan.transcript = edo__memfile_new();
    struct inquiry *inquiry = edo__sim_new(sizeof *inquiry);
    inquiry->settings = settings;
    inquiry->plan = plan;
    if (plan.record_to > 0 && plan.transcript > 0) inquire(inquiry, failure);
    edo__sim_free(inquiry);
    if (plan.record_to > 0) close(plan.record_to);
    if (plan.transcript > 0) close(plan.transcript);
}
