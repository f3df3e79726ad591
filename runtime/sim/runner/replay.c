/* The command that replays a run. */
#include "runtime/sim/runner/quote.h"
#include "runtime/sim/runner/run_config.h"
#include "runtime/sim/runner/settings.h"
#include "runtime/sim/runner/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char *own_command_line(void) {
    const char *line = "";
    FILE *words = fopen("/proc/self/cmdline", "re");
    char *word = NULL;
    for (size_t room = 0; words && getdelim(&word, &room, '\0', words) > 0;)
        line = edo__format("%s %s", line, edo__shell_word(word));
    free(word);
    if (words) (void)fclose(words);
    return line;
}

const char *edo__replay_command(const struct edo__settings *settings, const char *kind,
                                const char *run) {
    if (!kind) kind = strchr(run, '@') ? "recipe" : "seed";
    run = edo__shell_word(run);
    const struct edo__plan *plan = &settings->plan; /* whose switches may be the environment's */
    const char *workers = "";
    if (settings->workers_from_environment)
        workers = edo__format(settings->command ? " --workers %s" : " EDO_WORKERS=%s",
                              edo__workers_text(settings->test.options.workers));
    if (settings->command)
        return edo__format("%s%s%s%s --%s %s%s", settings->command, workers,
                           plan->strict ? " --strict" : "", plan->threads ? " --threads" : "", kind,
                           run, settings->command_end);
    char *variable = edo__format("EDO_%s", kind);
    for (char *c = variable; *c; c++) *c = (char)(*c == '-' ? '_' : toupper(*c));
    return edo__format("%s=%s%s%s%s%s", variable, run, workers, plan->strict ? " EDO_STRICT=1" : "",
                       plan->threads ? " EDO_THREADS=1" : "", own_command_line());
}
