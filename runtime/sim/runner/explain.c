/* Prints failures, with their backtraces and the commands that replay them. */
#include "runtime/sim/runner/explain.h"

#include "runtime/sim/runner/text.h"

#include <backtrace.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* ---- Backtraces ---- */

static struct backtrace_state *symbols;

/* Code without debug information is still named, by its symbol. */
static void ignore_error(void *data, const char *message, int error) {}

static void load_symbols(void) {
    symbols = backtrace_create_state(NULL, true, ignore_error, NULL);
}

struct walk {
    FILE *out;
    const char *before, *after; /* each frame */
    bool begun, ended, named;
};

static void take_symbol(void *name, uintptr_t address, const char *symbol, uintptr_t start,
                        uintptr_t size) {
    *(const char **)name = symbol;
}

static bool is_simulator(const char *function, const char *file) {
    if (file) return strstr(file, "libc-hooks/") || strstr(file, "runtime/sim/");
    return function && strncmp(function, "edo__", strlen("edo__")) == 0;
}

/* Leaves out the simulator's frames above the program's, and those that started the task. */
static int print_frame(void *data, uintptr_t address, const char *file, int line,
                       const char *function) {
    struct walk *walk = data;
    walk->named = true;
    if (!function)
        backtrace_syminfo(symbols, address, take_symbol, ignore_error, (void *)&function);
    walk->ended |= function && strcmp(function, "edo__task_run") == 0;
    walk->begun |= !is_simulator(function, file);
    if (!walk->begun || walk->ended) return 0;
    fprintf(walk->out, "%s%s", walk->before, function ? function : "an unnamed function");
    if (file) fprintf(walk->out, " (%s:%d)", file, line);
    fputs(walk->after, walk->out);
    return 0;
}

static void print_frames(struct walk walk, const struct edo__failure *failure) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (failure->frame_count > 0) pthread_once(&once, load_symbols);
    for (size_t i = 0; symbols && i < failure->frame_count; i++) {
        walk.named = false;
        backtrace_pcinfo(symbols, failure->frames[i], print_frame, ignore_error, &walk);
        if (!walk.named) print_frame(&walk, failure->frames[i], NULL, 0, NULL);
    }
}

/* ---- The replay command ---- */

static void print_command_line(FILE *out) {
    FILE *words = fopen("/proc/self/cmdline", "re");
    if (!words) return;
    char *word = NULL;
    for (size_t room = 0; getdelim(&word, &room, '\0', words) > 0;) {
        fputc(' ', out);
        edo__print_word(out, word);
    }
    free(word);
    (void)fclose(words);
}

static void print_replay(FILE *out, const struct edo__settings *settings, uint64_t seed) {
    if (settings->replay_tape) {
        fputs("EDO_REPLAY_TAPE=", out);
        edo__print_word(out, settings->replay_tape);
    } else if (settings->recipe.length > 0) {
        fputs("EDO_RECIPE=", out);
        edo__print_recipe(out, seed, &settings->recipe);
    } else {
        fprintf(out, "EDO_SEED=%" PRIu64, seed);
    }
    if (settings->plan.strict) fputs(" EDO_STRICT=1", out);
    print_command_line(out);
}

/* ---- The whole ---- */

static void print_details(FILE *out, const char *before, const char *after, const char *details) {
    for (const char *end; (end = strchr(details, '\n')); details = end + 1)
        fprintf(out, "%s%.*s%s", before, (int)(end - details), details, after);
}

void edo__explain(FILE *out, const struct edo__settings *settings, uint64_t seed,
                  const struct edo__failure *failure) {
    fprintf(out, "edo: seed %" PRIu64 " failed: %s\n", seed, failure->cause);
    if (*failure->context) fprintf(out, "  %s\n", failure->context);
    print_details(out, "  ", "\n", failure->details);
    print_frames((struct walk){.out = out, .before = "    from ", .after = "\n"}, failure);
    fputs("  replay: ", out);
    print_replay(out, settings, seed);
    fputc('\n', out);
}

void edo__explain_briefly(char *text, size_t size, const struct edo__failure *failure) {
    FILE *out = fmemopen(text, size, "w");
    if (!out) return;
    fprintf(out, "%s%s%s", failure->cause, *failure->context ? ", " : "", failure->context);
    print_details(out, "; ", "", failure->details);
    if (failure->outcome != EDO_SIM_CHECK) /* whose cause names the place */
        print_frames((struct walk){.out = out, .before = ", from ", .after = ""}, failure);
    (void)fclose(out);
    text[size - 1] = '\0';
}
