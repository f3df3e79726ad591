/* Each line of the input is an argument. The command that flags give for a replay must parse to the
 * same settings for the run. No file that they name is opened. */
#include "runtime/sim/runner/flags.h"

#include "tests/fuzz/runner.h"

enum { MAX_WORDS = 64 };
#define PRINTF "\"$(printf '\\"

/* Cuts it up as a shell would, given only single quotes, backslashes and printf of one byte. */
static int split_command(char *command, char **words) {
    int count = 0;
    for (const char *from = command; *from;) {
        words[count++] = command;
        for (bool quoted = false; *from && (quoted || *from != ' '); from++) {
            if (*from == '\'') {
                quoted = !quoted;
                continue;
            }
            if (!quoted && edo__begins_with(from, PRINTF)) {
                char *end = NULL;
                *command++ = (char)strtol(from + strlen(PRINTF), &end, 8);
                from = strchr(end, '"');
                continue;
            }
            from += !quoted && *from == '\\';
            *command++ = *from;
        }
        from += *from == ' ';
        *command++ = '\0';
    }
    return count;
}

static void require_same_run(const edo_sim_options *a, const edo_sim_options *b) {
    REQUIRE(a->faults == b->faults && a->scheduler == b->scheduler);
    REQUIRE(a->check_determinism == b->check_determinism && a->step_limit == b->step_limit);
    REQUIRE(a->time_limit == b->time_limit && a->wall_limit == b->wall_limit);
    REQUIRE(a->job_limit == b->job_limit);
}

static void check(char *input, size_t size) {
    char *words[2 * MAX_WORDS] = {(char *)"program"};
    int count = 1;
    while (count < MAX_WORDS && input) words[count++] = strsep(&input, "\n");
    struct edo__flags flags = {0}, again = {0};
    if (!edo__flags_parse(&flags, count, words)) return;

    struct edo__settings settings = {.test.name = "test"};
    edo__flags_apply(&flags, &settings);
    const edo_sim_options *options = &settings.test.options;
    REQUIRE(options->jobs <= EDO_MAX_JOBS && !(options->faults & ~(unsigned)EDO__FAULT_GROUPS));
    REQUIRE(options->time_limit >= 0 && options->time_budget >= 0);
    REQUIRE(settings.shard < (settings.shards ? settings.shards : 1));

    count = split_command(edo__format("%s", flags.command), words);
    REQUIRE(edo__flags_parse(&again, count, words) && again.operand_count == 0);
    require_same_run(options, &again.options);
}

DRIVE_IN_RUNNER(check)
