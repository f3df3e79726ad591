/* What to run: a test's options, with their defaults filled in and the environment laid over them.
 */
#ifndef EDO_RUNTIME_SIM_RUNNER_SETTINGS_H
#define EDO_RUNTIME_SIM_RUNNER_SETTINGS_H

#include "runtime/sim/plan.h"

struct edo__settings {
    struct edo__plan plan; /* of the first seed */
    struct edo__recipe recipe;
    bool seed_is_random;
    uint64_t seeds;
    unsigned jobs;
    bool twice, keep_going, quiet;
    const char *record_tape, *replay_tape;
};

/* options may be NULL. Says what is wrong, and gives a negative errno. */
int edo__settings_make(struct edo__settings *settings, edo_fn test, void *arg,
                       const edo_sim_options *options);

/* Writes the tape, if one was asked for. */
int edo__settings_save(const struct edo__settings *settings);
void edo__settings_release(struct edo__settings *settings);

#endif
