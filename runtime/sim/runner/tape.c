/* Turns a spool of draws into a tape, and back. */
#include "runtime/sim/runner/tape.h"

#include "runtime/sim/draw.h"
#include "runtime/sim/runner/lines.h"
#include "runtime/sim/runner/text.h"
#include "runtime/sim/spool.h"

#include <inttypes.h>
#include <string.h>

static void write_tape(FILE *file, const void *arg) {
    const struct edo__plan *plan = arg;
    char name[EDO__RUN_NAME_SIZE];
    fprintf(file, "edo tape 1\nseed %s\n# bits, outcomes, task, nanoseconds, label\n",
            edo__name_run(name, plan->seed, plan->recipe));
    struct edo__spool spool;
    edo__spool_begin(&spool, plan->record_to);
    for (struct edo__draw draw; edo__spool_read(&spool, &draw, sizeof draw);)
        fprintf(file, "0x%016" PRIx64 " %" PRIu64 " %" PRIu64 " %" PRId64 " %s\n", draw.bits,
                draw.outcomes, draw.task, draw.elapsed, draw.label);
}

int edo__tape_save(const char *path, const struct edo__plan *plan) {
    return edo__write_file("tape", path, write_tape, plan);
}

struct loading {
    uint64_t *seed; /* NULL once it has been read */
    struct edo__recipe *recipe;
    struct edo__spool spool;
};

static bool parse_draw(const char *text, struct edo__draw *draw) {
    uint64_t elapsed = 0;
    *draw = (struct edo__draw){0};
    bool whole = edo__take_number(&text, &draw->bits) && edo__take_number(&text, &draw->outcomes) &&
                 edo__take_number(&text, &draw->task) && edo__take_number(&text, &elapsed) &&
                 elapsed <= INT64_MAX && memccpy(draw->label, text, '\0', sizeof draw->label);
    draw->elapsed = (edo_duration)elapsed;
    return whole;
}

static const char *take_line(void *arg, char *line) {
    struct loading *loading = arg;
    if (loading->seed) {
        const char *run = edo__after_word(line, "seed");
        bool named = run && edo__parse_run(run, EDO_STEAL(loading->seed), loading->recipe);
        return named ? NULL : "expected \"seed\", and a seed or a recipe";
    }
    struct edo__draw draw;
    if (line && !parse_draw(line, &draw)) return "expected four numbers and a label";
    bool kept = line ? edo__spool_write(&loading->spool, &draw, sizeof draw)
                     : edo__spool_flush(&loading->spool);
    return kept ? NULL : "there is no memory for more draws";
}

int edo__tape_load(const char *path, int spool, uint64_t *seed, struct edo__recipe *recipe) {
    struct loading loading = {.seed = seed, .recipe = recipe};
    edo__spool_begin(&loading.spool, spool);
    return edo__read_lines("tape", path, true, take_line, &loading);
}
