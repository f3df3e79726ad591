/* Turns a spool of draws into a tape, and back. */
#include "runtime/sim/runner/tape.h"

#include "runtime/sim/draw.h"
#include "runtime/sim/runner/text.h"
#include "runtime/sim/spool.h"

#include <inttypes.h>
#include <string.h>

#define MAGIC "edo tape "
#define RECIPE "recipe "

enum { VERSION = 1, LINE_SIZE = 64 * EDO__MAX_BREAKPOINTS };

static int complain(const char *action, const char *path) {
    int error = errno;
    edo__log("cannot %s the tape %s: %s", action, path, strerror(error));
    return -error;
}

int edo__tape_save(const char *path, const struct edo__plan *plan) {
    FILE *file = fopen(path, "we");
    if (!file) return complain("write", path);
    fprintf(file, MAGIC "%d\n" RECIPE, VERSION);
    edo__print_recipe(file, plan->seed, plan->recipe);
    fputs("\n# bits, outcomes, task, nanoseconds, label\n", file);
    struct edo__spool spool;
    edo__spool_begin(&spool, plan->record_to);
    for (struct edo__draw draw; edo__spool_read(&spool, &draw, sizeof draw);)
        fprintf(file, "0x%016" PRIx64 " %" PRIu64 " %" PRIu64 " %" PRId64 " %s\n", draw.bits,
                draw.outcomes, draw.task, draw.elapsed, draw.label);
    bool failed = ferror(file);
    return fclose(file) != 0 || failed ? complain("write", path) : 0;
}

/* ---- Reading ---- */

struct reader {
    FILE *file;
    uint64_t number; /* of the line */
    char line[LINE_SIZE];
};

/* The next line that says something, without the blanks around it, or NULL. */
static const char *next_line(struct reader *reader) {
    while (fgets(reader->line, sizeof reader->line, reader->file)) {
        reader->number++;
        char *end = reader->line + strlen(reader->line);
        if (end == reader->line) return ""; /* a zero byte: this is no text */
        while (end > reader->line && !*edo__skip_blanks(end - 1)) *--end = '\0';
        const char *text = reader->line;
        if (reader->number == 1 && strncmp(text, "\xef\xbb\xbf", 3) == 0) text += 3;
        text = edo__skip_blanks(text);
        if (*text && *text != '#') return text;
    }
    return NULL;
}

static bool begins(const char *line, const char *word) {
    return line && strncmp(line, word, strlen(word)) == 0;
}

static bool parse_draw(const char *text, struct edo__draw *draw) {
    uint64_t elapsed = 0;
    *draw = (struct edo__draw){0};
    bool whole = edo__take_number(&text, &draw->bits) && edo__take_number(&text, &draw->outcomes) &&
                 edo__take_number(&text, &draw->task) && edo__take_number(&text, &elapsed) &&
                 elapsed <= INT64_MAX && memccpy(draw->label, text, '\0', sizeof draw->label);
    draw->elapsed = (edo_duration)elapsed;
    return whole;
}

/* NULL, or what is wrong with the line. */
static const char *parse(struct reader *reader, struct edo__spool *spool, uint64_t *seed,
                         struct edo__recipe *recipe) {
    const char *line = next_line(reader);
    uint64_t version = 0;
    if (!begins(line, MAGIC) || !edo__parse_number(line + strlen(MAGIC), &version))
        return "this is no tape, which begins with \"" MAGIC "1\"";
    if (version != VERSION) return "this edo reads tapes of version 1 only";

    line = next_line(reader);
    bool has_seed = false;
    if (!begins(line, RECIPE) ||
        edo__parse_recipe(line + strlen(RECIPE), recipe, seed, &has_seed) || !has_seed)
        return "expected \"" RECIPE "0@SEED\"";

    for (struct edo__draw draw; (line = next_line(reader));) {
        if (!parse_draw(line, &draw)) return "expected four numbers and a label";
        if (!edo__spool_write(spool, &draw, sizeof draw)) break;
    }
    return !line && edo__spool_flush(spool) ? NULL : "there is no memory for more draws";
}

int edo__tape_load(const char *path, int spool, uint64_t *seed, struct edo__recipe *recipe) {
    struct reader reader = {.file = fopen(path, "re")};
    if (!reader.file) return complain("read", path);
    struct edo__spool writer;
    edo__spool_begin(&writer, spool);
    const char *problem = parse(&reader, &writer, seed, recipe);
    int rc = ferror(reader.file) ? complain("read", path) : 0;
    (void)fclose(reader.file);
    if (rc < 0 || !problem) return rc;
    edo__log("%s:%" PRIu64 ": %s", path, EDO__MAX(reader.number, 1), problem);
    return -EINVAL;
}
