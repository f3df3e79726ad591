/* Formats a failure's backtrace. */
#include "runtime/sim/runner/backtrace.h"

#include "runtime/debug/symbols.h"
#include "runtime/util/parse.h"

#include <string.h>

/* Returns the rest of a path inside edo's sources, or NULL. Where those are is read from this
 * file's own debug information, since a program may have folders with the same names. */
static const char *within_edo(const char *path) {
    struct edo__location own[EDO__MAX_INLINED];
    size_t count = edo__symbolize((uintptr_t)edo__format_backtrace, own);
    const char *file = own[count - 1].file;
    const char *root_end = own->line ? strstr(file, "runtime/sim/runner/") : NULL;
    if (!root_end || strncmp(path, file, (size_t)(root_end - file)) != 0) return NULL;
    return path + (root_end - file);
}

static bool is_simulator(const struct edo__location *location) {
    if (location->line) {
        const char *path = within_edo(location->file);
        return edo__begins_with(path, "libc-hooks/") || edo__begins_with(path, "runtime/sim/");
    }
    return location->function && strncmp(location->function, "edo__", strlen("edo__")) == 0;
}

/* Returns whether the line fits. */
static bool add_line(struct edo__failure *failure, const struct edo__location *location) {
    char *end = failure->backtrace + strlen(failure->backtrace);
    size_t room = (size_t)(failure->backtrace + sizeof failure->backtrace - end);
    struct edo__location shown = *location;
    if (shown.function && !shown.line) shown.file = NULL; /* the name is enough */
    size_t length = (size_t)edo__format_location(end, room, &shown);
    bool fits = length + 1 < room;
    if (fits)
        memcpy(end + length, "\n", sizeof "\n");
    else
        *end = '\0';
    return fits;
}

/* Leaves out the simulator's frames above the program's, and those that started the task. */
void edo__format_backtrace(struct edo__failure *failure) {
    if (failure->frame_count == 0) return;
    *failure->backtrace = '\0';
    bool begun = false, ended = false;
    for (size_t i = 0; !ended && i < failure->frame_count; i++) {
        struct edo__location locations[EDO__MAX_INLINED];
        size_t count = edo__symbolize((uintptr_t)failure->frames[i], locations);
        for (const struct edo__location *location = locations;
             !ended && location < locations + count; location++) {
            ended = edo__is_task_entry(location);
            begun = begun || !is_simulator(location);
            if (begun && !ended && !edo__is_wrapper(location)) ended = !add_line(failure, location);
        }
    }
    failure->frame_count = 0;
}
