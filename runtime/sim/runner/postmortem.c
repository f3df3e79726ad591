/* What comes after a sweep: failures are run again with their output discarded, to learn more about
 * them. */
#include "runtime/sim/core/memfile.h"
#include "runtime/sim/runner/divergence.h"
#include "runtime/sim/runner/forks.h"
#include "runtime/sim/runner/shrink.h"
#include "runtime/sim/runner/sweep.h"
#include "runtime/sim/runner/text.h"
#include "runtime/sim/runner/timeline.h"
#include "runtime/task/trace.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* name may be NULL for the first seed. */
static struct edo__plan rerun_plan(const struct edo__settings *settings, const char *name,
                                   struct edo__recipe *recipe) {
    struct edo__plan plan = settings->plan;
    plan.record_to = 0;
    plan.print_level = 0;
    plan.silent = true;
    if (name && edo__parse_run(name, &plan.seed, recipe)) plan.recipe = recipe;
    return plan;
}

/* A hang would cost its limit again, and the canary's findings need two runs. */
static bool can_rerun(const struct edo__finding *finding) {
    return !finding->raw->needs_real_time && finding->outcome != EDO_SIM_DIVERGED;
}

/* Logging every operation would slow each seed down, so only failures are run again with it. */
static void note_last_operations(const struct edo__settings *settings,
                                 struct edo__finding *finding) {
    struct edo__recipe recipe;
    struct edo__plan plan = rerun_plan(settings, finding->runs[0].name, &recipe);
    plan.notes_in_full = true;
    struct edo__run_result again;
    if (edo__forks_run_one(&plan, &again) < 0 || strcmp(again.failure.cause, finding->cause) != 0)
        return;
    memcpy(finding->raw->lines_noted, again.failure.lines_noted, sizeof again.failure.lines_noted);
    memcpy(finding->raw->last_lines, again.failure.last_lines, sizeof again.failure.last_lines);
    memcpy(finding->raw->preemptions, again.failure.preemptions, sizeof again.failure.preemptions);
    finding->raw->preemption_count = again.failure.preemption_count;
}

static void explain_divergences(const struct edo__settings *settings, struct edo__tally *tally) {
    for (size_t i = 0; settings->plan.mode == EDO__FRESH && i < tally->finding_count; i++) {
        struct edo__finding *finding = &tally->findings[i];
        struct edo__recipe recipe;
        if (finding->outcome == EDO_SIM_DIVERGED)
            edo__explain_divergence(settings, rerun_plan(settings, finding->runs[0].name, &recipe),
                                    finding->raw);
    }
}

static int write_timelines(const struct edo__settings *settings, struct edo__plan plan,
                           const struct edo__finding *finding) {
    const edo_sim_options *options = &settings->test.options;
    plan.notes_in_full = true;
    plan.event_log = edo__memfile_new();
    if (plan.event_log < 0) return plan.event_log;
    struct edo__run_result outcome;
    int rc = edo__forks_run_one(&plan, &outcome);
    if (rc == 0 && finding &&
        outcome.failure.outcome == EDO_SIM_PASSED) { /* only a second run fails */
        edo_duration end = outcome.failure.elapsed;
        outcome.failure = *finding->raw;
        outcome.failure.elapsed = end;
    }
    struct edo__timeline timeline = {settings->test.name, &plan, &outcome.failure};
    if (rc == 0 && options->perfetto)
        rc = edo__timeline_save_for_perfetto(&timeline, options->perfetto);
    if (rc == 0 && options->html) rc = edo__timeline_save_as_page(&timeline, options->html);
    close(plan.event_log);
    return rc == -EINTR ? 0 : rc;
}

static void warn_of_unused_faults(const struct edo__settings *settings,
                                  const struct edo__tally *tally) {
    uint64_t listed = 0;
    for (size_t i = 0; i < settings->story.count; i++)
        listed += settings->story.events[i].fault.kind != 0;
    if (!tally->failed && tally->fault_counts[EDO_INJECT_ANY] < listed)
        edo__log("not every fault in the story struck: check their nodes, paths and times");
}

/* A variable names the same file for all of a program's sweeps. Once one has written a failure
 * there, later ones leave the file alone. */
static bool may_write(const struct edo__tally *tally) {
    static bool files_hold_a_failure;
    bool shared = secure_getenv("EDO_SHRINK") || secure_getenv("EDO_HTML") ||
                  secure_getenv("EDO_PERFETTO") || secure_getenv("EDO_RECORD_TAPE");
    bool allowed = !(shared && files_hold_a_failure);
    files_hold_a_failure |= shared && tally->failed;
    return allowed;
}

int edo__postmortem(struct edo__settings *settings, struct edo__tally *tally) {
    const edo_sim_options *options = &settings->test.options;
    assert((tally->failed > 0) == (tally->finding_count > 0));
    if (tally->ending == EDO__INTERRUPTED) return 0;
    /* A caller of edo_sim_run may count on one call of its test for each seed, but not under the
     * canary. */
    for (size_t i = 0; settings->command && i < tally->finding_count; i++) {
        if (can_rerun(&tally->findings[i])) note_last_operations(settings, &tally->findings[i]);
    }
    explain_divergences(settings, tally);
    warn_of_unused_faults(settings, tally);
    if (!may_write(tally)) return 0;
    struct edo__finding *first = tally->finding_count > 0 ? tally->findings : NULL;
    const char *passing = settings->listed.count > 0 ? settings->listed.names[0] : NULL;
    struct edo__recipe recipe;
    struct edo__plan plan = rerun_plan(settings, first ? first->runs[0].name : passing, &recipe);

    struct edo__story *story = NULL;
    if (first && options->shrink && can_rerun(first) && plan.mode != EDO__FROM_TAPE)
        story = edo__shrink(&plan, first->raw, options->jobs);
    else if (first && options->shrink)
        edo__log("a hang, a divergence or the replay of a tape cannot be shrunk");
    if (story) edo__story_to_plan(story, 0, 0, &plan);
    int rc = options->html || options->perfetto ? write_timelines(settings, plan, first) : 0;
    if (story) first->story = edo__story_describe(story);
    int saved = story ? edo__story_save(story, &plan, options->shrink) : 0;
    if (saved == 0)
        saved = edo__settings_save_tape(settings, first ? first->outcome : EDO_SIM_PASSED);
    return rc < 0 ? rc : saved;
}
