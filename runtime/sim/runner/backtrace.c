/* Formats a failure's backtrace. */
#include "runtime/sim/runner/backtrace.h"

#include "runtime/debug/symbols.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/runner/text.h"
#include "runtime/util/parse.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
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

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
EDO__OPTIONAL char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

/* With the name that the source has. edo-sim-race renames libc's fortified inline functions. */
static int format_location(char *buffer, size_t size, struct edo__location location) {
    char *demangled = __cxa_demangle && edo__begins_with(location.function, "_Z")
                          ? __cxa_demangle(location.function, NULL, NULL, NULL)
                          : NULL;
    if (demangled) location.function = demangled;
    if (edo__begins_with(location.function, "edo__race_"))
        location.function += strlen("edo__race_");
    int length = edo__format_location(buffer, size, &location);
    free(demangled);
    return length;
}

/* Returns whether the line fits. */
static bool add_line(struct edo__failure *failure, const struct edo__location *location) {
    char *end = failure->backtrace + strlen(failure->backtrace);
    size_t room = (size_t)(failure->backtrace + sizeof failure->backtrace - end);
    size_t length = (size_t)format_location(end, room, *location);
    bool fits = length + 1 < room;
    if (fits)
        memcpy(end + length, "\n", sizeof "\n");
    else
        *end = '\0';
    return fits;
}

/* Leaves out the simulator's frames above the program's, and those that started the task. */
static void format_frames(struct edo__failure *failure) {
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

/* ---- Places ---- */

static bool is_system_header(const char *file) {
    return edo__begins_with(file, "/usr/") && strstr(file, "/include/");
}

/* Passes over what comes from the system's headers, if it can. */
static void name_place(char *text, size_t size, const char *const *frames, size_t frame_count) {
    struct edo__location own = {0};
    for (size_t i = 0; i < frame_count && frames[i] && (i == 0 || is_system_header(own.file));
         i++) {
        struct edo__location locations[EDO__MAX_INLINED];
        size_t count = edo__symbolize((uintptr_t)frames[i], locations), j = 0;
        while (j < count - 1 && is_system_header(locations[j].file)) j++;
        own = locations[j];
    }
    if (own.file) own.file = basename(own.file);
    format_location(text, size, own);
}

/* From the last, so that the earlier offsets hold. A name that does not fit is left out. */
static void name_places(struct edo__failure *failure) {
    for (struct edo__places *places = &failure->places; places->count > 0;) {
        char *at = failure->details + places->all[--places->count].offset;
        const struct edo__place *place = &places->all[places->count].place;
        char text[256] = " at ";
        name_place(strchr(text, '\0'), sizeof text - strlen(text), place->frames,
                   EDO__COUNT(place->frames));
        size_t length = strlen(text);
        if (strlen(failure->details) + length >= sizeof failure->details) continue;
        memmove(at + length, at, strlen(at) + 1);
        memcpy(at, text, length); /* NOLINT(bugprone-not-null-terminated-result) */
    }
}

/* ---- What held a node's memory ---- */

enum { MAX_HOLDERS_SHOWN = 8 };

struct named_holder {
    uint64_t bytes, blocks;
    char place[320];
};

static bool is_programs_own(const struct edo__location *location) {
    return location->line && !is_system_header(location->file) &&
           !edo__begins_with(location->function, "edo__race_") &&
           !edo__begins_with(location->function, "__interceptor_");
}

/* With its caller, since the place itself may be a wrapper of malloc. False if there is none. */
static bool name_holder(struct named_holder *out, const struct edo__holder *holder, bool only_own) {
    *out = (struct named_holder){holder->bytes, holder->blocks, "for the start of the boot"};
    size_t named = 0, used = 0;
    for (size_t i = 0; i < EDO__HOLDER_FRAMES && holder->frames[i] && named < 2; i++) {
        struct edo__location locations[EDO__MAX_INLINED];
        size_t count = edo__symbolize((uintptr_t)holder->frames[i], locations);
        for (size_t j = 0; j < count && named < 2; j++) {
            struct edo__location location = locations[j];
            if (only_own && !is_programs_own(&location)) continue;
            if (location.file) location.file = basename(location.file);
            char text[sizeof out->place / 2 - 8];
            format_location(text, sizeof text, location);
            used += (size_t)snprintf(out->place + used, sizeof out->place - used, "%s %s",
                                     named++ ? ", from" : "at", text);
        }
    }
    return named > 0;
}

static int by_bytes_and_place(const void *left, const void *right) {
    const struct named_holder *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes > b->bytes ? -1 : 1) : strcmp(a->place, b->place);
}

/* Stacks that differ only further out become one line. */
static void name_holders(struct edo__failure *failure) {
    const struct edo__holder *holders = failure->holders.all;
    struct named_holder named[EDO__COUNT(failure->holders.all)];
    size_t count = 0;
    for (size_t i = 0; i < EDO__COUNT(named) && holders[i].bytes; i++) {
        if (!name_holder(&named[count], &holders[i], true))
            name_holder(&named[count], &holders[i], false);
        size_t same = 0;
        while (strcmp(named[same].place, named[count].place) != 0) same++;
        if (same == count++) continue;
        named[same].bytes += holders[i].bytes;
        named[same].blocks += holders[i].blocks;
        count--;
    }
    qsort(named, count, sizeof *named, by_bytes_and_place);
    for (size_t i = 0; i < count && i < MAX_HOLDERS_SHOWN; i++)
        edo__failure_add_at(failure, (struct edo__place){0},
                            "  %" PRIu64 " bytes in %" PRIu64 " block%s %s", named[i].bytes,
                            named[i].blocks, named[i].blocks == 1 ? "" : "s", named[i].place);
    failure->holders.all[0].bytes = 0;
}

/* ---- A race ---- */

static void format_part_frames(struct edo__failure *failure, const struct edo__race_part *part) {
    memcpy((void *)failure->frames, (const void *)part->frames, sizeof part->frames);
    failure->frame_count = part->frame_count;
    format_frames(failure);
}

/* Its frames take at most `room` bytes, so that the later parts fit too. */
static void add_part(struct edo__failure *failure, const struct edo__race_part *part, size_t room) {
    edo__failure_add(failure, part->text);
    format_part_frames(failure, part);
    for (const char *frame = failure->backtrace, *end; (end = strchr(frame, '\n'));
         frame = end + 1) {
        char line[512];
        size_t length =
            (size_t)snprintf(line, sizeof line, "  from %.*s", (int)(end - frame), frame);
        if (length >= room) return;
        room -= length + 1;
        edo__failure_add(failure, line);
    }
}

const char *edo__at_place(const void *where, const char *name) {
    char place[300];
    if (!where) return "";
    if (name && *name) return edo__format(" in %s", name);
    if (edo__is_in_executable(where) && !edo__is_program_code(where)) return " in edo's own code";
    name_place(place, sizeof place, (const char *[]){(const char *)where - 1}, 1);
    return edo__format(" in %s", place);
}

static void name_variable(struct edo__race *race) {
    struct edo__location locations[EDO__MAX_INLINED];
    edo__symbolize((uintptr_t)race->variable, locations);
    if (locations->function) locations->file = NULL;
    char *text = race->memory.text;
    char *name =
        stpcpy(text, locations->function ? "the memory is the variable " : "the memory is ");
    if (!locations->function) locations->function = "a variable";
    format_location(name, sizeof race->memory.text - (size_t)(name - text), *locations);
}

/* The cause is the same whichever access came first. */
static void format_race(struct edo__failure *failure) {
    struct edo__race *race = &failure->race;
    char places[2][sizeof failure->cause / 2 - 16];
    for (size_t i = 0; i < 2; i++)
        name_place(places[i], sizeof places[i], race->accesses[i].frames, 1);
    size_t first = strcmp(places[0], places[1]) > 0;
    (void)snprintf(failure->cause, sizeof failure->cause, "a data race between %s and %s",
                   places[first], places[!first]);
    if (race->variable) name_variable(race);
    add_part(failure, &race->memory, sizeof failure->details / 5);
    add_part(failure, &race->accesses[0], sizeof failure->details / 2);
    edo__failure_add(failure, race->accesses[1].text);
    format_part_frames(failure, &race->accesses[1]);
}

/* ---- A divergence ---- */

static void take_frames(struct edo__failure *failure, struct edo__witness *witness) {
    static_assert(sizeof witness->frames <= sizeof failure->frames, "they fit");
    memcpy((void *)failure->frames, (const void *)witness->frames, sizeof witness->frames);
    failure->frame_count = witness->frame_count;
    witness->frame_count = 0;
}

static void name_witness(struct edo__failure *failure, struct edo__witness *witness) {
    if (witness->frame_count == 0) return;
    take_frames(failure, witness);
    format_frames(failure);
    char *to = witness->backtrace;
    for (const char *frame = failure->backtrace, *end; (end = strchr(frame, '\n'));
         frame = end + 1) {
        size_t room = (size_t)(witness->backtrace + sizeof witness->backtrace - to);
        if ((size_t)(end - frame) + sizeof "  from \n" > room) break;
        to += sprintf(to, "  from %.*s\n", (int)(end - frame), frame);
    }
    *failure->backtrace = '\0';
}

/* The second run's frames become the failure's. */
static void name_witnesses(struct edo__failure *failure) {
    struct edo__divergence *divergence = &failure->divergence;
    for (size_t i = 0; i < EDO__COUNT(divergence->differences); i++)
        name_witness(failure, &divergence->differences[i].witness);
    name_witness(failure, &divergence->first);
    if (divergence->second.frame_count > 0) take_frames(failure, &divergence->second);
}

const char *edo__format_divergence(const struct edo__failure *failure) {
    const struct edo__divergence *divergence = &failure->divergence;
    const char *text = *divergence->source ? edo__format("%s\n", divergence->source) : "";
    text = edo__format("%s%s", text, failure->details);
    if (!*divergence->first.text) return text;
    for (size_t i = 0; i < EDO__COUNT(divergence->differences); i++) {
        const struct edo__difference *each = &divergence->differences[i];
        if (!*each->witness.text) continue;
        text = edo__format("%sthe first %s that differs is at %s s, when %s\n%s%s", text,
                           i == 0 ? "transfer" : "line of the log", EDO__SECONDS(each->elapsed),
                           each->witness.text, each->how, each->witness.backtrace);
    }
    return edo__format("%sin the first run, %s\n%sin the second run, %s\n", text,
                       divergence->first.text, divergence->first.backtrace,
                       divergence->second.text);
}

void edo__format_backtrace(struct edo__failure *failure) {
    name_witnesses(failure);
    name_places(failure);
    name_holders(failure);
    if (failure->frame_count == 0) return;
    if (failure->outcome == EDO_SIM_RACE)
        format_race(failure);
    else
        format_frames(failure);
}
