/* What to run: a test's options, after defaults and environment variables are applied. */
#ifndef EDO_RUNTIME_SIM_RUNNER_SETTINGS_H
#define EDO_RUNTIME_SIM_RUNNER_SETTINGS_H

#include "runtime/sim/runner/file_uses.h"
#include "runtime/sim/runner/story.h"

struct edo__run_names {
    const char **names;
    size_t count, capacity;
};

/* What the tests of one program have in common. */
struct edo__shared_settings {
    struct edo__file_uses files;
    const edo_sim_options *flags; /* or NULL */
    /* The seed list that was read last. It may have come from a pipe, which is empty by now. */
    const char *list_path;
    char *list_text;
};

struct edo__settings {
    /* The caller zeroes the struct and sets this group. edo__settings_complete sets the next. */
    edo_sim_test test;
    uint64_t shard, shards; /* from 0; 0 shards for all */
    /* What a replay command has before and after the words that choose the run. NULL unless the
     * program uses edo_sim_main. */
    const char *command, *command_end;
    char *const *second_run_argv; /* that bring a new process to this test; or NULL */
    size_t number;                /* of the test among those chosen */
    const edo_sim_test *all_tests;
    size_t test_count;
    struct edo__shared_settings *shared; /* may be NULL */

    struct edo__plan plan;       /* of the first seed */
    edo_options runtime_options; /* the plan's, unless edo_run has given it its own */
    bool workers_from_environment;
    struct edo__recipe recipe;
    struct edo__story story;
    struct edo__run_names regressions, listed;
    bool seed_is_random;
    bool open_ended; /* a plateau may end it */
};

/* Validates the options, reads their files and makes the plan. Logs any error; 0 or -errno. */
int edo__settings_complete(struct edo__settings *settings);

/* Writes the tape, if one was asked for. */
int edo__settings_save_tape(const struct edo__settings *settings, edo_sim_outcome outcome);
void edo__settings_release(struct edo__settings *settings);

/* Limits the options to one run: that of their seed and recipe. */
void edo__limit_to_one_run(edo_sim_options *options);

/* Parses the recipe and limits the sweep to it, unless text is NULL. `source` is for errors. */
int edo__settings_set_recipe(struct edo__settings *settings, const char *source, const char *text);

/* ---- environment.c ---- */

int edo__settings_read_environment(struct edo__settings *settings);

/* ---- seed_list.c ---- */

int edo__settings_read_regressions(struct edo__settings *settings);

/* False if a part of the text is not a seed. */
bool edo__parse_seed_list(const char *text, struct edo__run_names *list);

/* ---- replay.c ---- */

/* The shell command that replays a run. If kind is "story" or "replay-tape", `run` is that file's
 * path. If kind is NULL, it is a seed or a recipe. */
const char *edo__replay_command(const struct edo__settings *settings, const char *kind,
                                const char *run);

#endif
