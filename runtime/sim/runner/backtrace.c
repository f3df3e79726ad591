/* Backtraces, through libbacktrace. */
#include "runtime/sim/runner/backtrace.h"

#include <backtrace.h>
#include <stdio.h>
#include <string.h>

static struct backtrace_state *symbols;

/* Code without debug information is still named, by its symbol. */
static void ignore_error(void *data, const char *message, int error) {}

struct walk {
    char *text;
    size_t room;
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
static int add_frame(void *data, uintptr_t address, const char *file, int line,
                     const char *function) {
    struct walk *walk = data;
    walk->named = true;
    if (!function)
        backtrace_syminfo(symbols, address, take_symbol, ignore_error, (void *)&function);
    walk->ended |= function && strcmp(function, "edo__task_run") == 0;
    walk->begun |= !is_simulator(function, file);
    if (!walk->begun || walk->ended) return 0;
    if (!function) function = "an unnamed function";
    int length = file ? snprintf(walk->text, walk->room, "%s (%s:%d)\n", function, file, line)
                      : snprintf(walk->text, walk->room, "%s\n", function);
    walk->ended = (size_t)length >= walk->room;
    if (walk->ended) length = 0;
    walk->text += length;
    walk->room -= (size_t)length;
    *walk->text = '\0';
    return 0;
}

void edo__name_frames(struct edo__failure *failure) {
    if (failure->frame_count == 0) return;
    if (!symbols) symbols = backtrace_create_state(NULL, false, ignore_error, NULL);
    struct walk walk = {.text = failure->backtrace, .room = sizeof failure->backtrace};
    for (size_t i = 0; symbols && i < failure->frame_count; i++) {
        uintptr_t address = (uintptr_t)failure->frames[i];
        walk.named = false;
        backtrace_pcinfo(symbols, address, add_frame, ignore_error, &walk);
        if (!walk.named) add_frame(&walk, address, NULL, 0, NULL);
    }
    failure->frame_count = 0;
}
