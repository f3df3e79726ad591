/* Walks the stack from an allocator's caller.
 *
 * glibc allocates both for the program, as in getline, and once for the process, as for the time
 * zone or stdout's buffer. Whether it still has to do the second depends on what the process did
 * before the run, so only the functions that are listed here count. */
#include "runtime/sim/core/allocation_site.h"

#include "libc-hooks/hooks.h"
#include "libc-hooks/lookup.h"
#include "runtime/debug/unwind.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/scheduler.h"
#include "runtime/sim/core/table.h"
#include "runtime/sim/core/work.h"

#include <stdlib.h>
#include <string.h>
#include <unwind.h>

/* By the function in which the program has entered libc. */
static const char *const fallible_entries[] = {
    "strdup",           "strndup",           "wcsdup",
    "asprintf",         "__asprintf_chk",    "getline",
    "getdelim",         "open_memstream",    "open_wmemstream",
    "fmemopen",         "fopencookie",       "tsearch",
    "hcreate",          "hcreate_r",         "_obstack_begin",
    "_obstack_begin_1", "_obstack_newchunk", NULL};
/* fclose trims the buffer of a stream in memory. */
static const char *const infallible_entries[] = {"regcomp",         "regexec",         "fclose",
                                                 "__isoc99_sscanf", "__isoc23_sscanf", NULL};
/* These go by the function that calls malloc. The first two grow a stream in memory. qsort_r is
 * there only to spare it the walk. */
static const char *const fallible_callers[] = {"_IO_str_overflow", "_IO_wstr_overflow", NULL};
static const char *const internal_callers[] = {"_IO_file_doallocate", "_IO_wfile_doallocate",
                                               "qsort_r", NULL};

/* What is known of a return address in a library. */
struct library_code {
    struct edo__entry entry;
    const void *function; /* in libc, or NULL */
    bool entry_decides;
    enum edo__allocation_kind as_caller, as_entry;
};

struct edo__allocation_site {
    struct edo__entry entry;
    struct edo__allocation_site *next;
    struct edo__holder holder;
};

static struct sites {
    struct edo__table code, by_frames;
    struct edo__allocation_site *all;
    struct edo__unwinder *unwinder;
} sites;

/* vasprintf jumps to a function that has no name, and so leaves no frame of its own. */
static const void *vasprintf_body;
static enum { UNPROBED, PROBING, PROBED } vasprintf_probe;

void edo__allocation_sites_begin(void) {
    sites = (struct sites){0};
}

/* ---- Walking ---- */

enum { MAX_STEPS = 64 };
/* What a walk's frames outside the program count as, since their number depends on the host. */
enum { OTHER_FRAMES = 6 };

struct walk {
    struct edo__registers registers;
    unsigned steps;
};

/* libgcc may take a lock, which the run must not see. */
static bool step(struct walk *walk) {
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    bool more = ++walk->steps <= MAX_STEPS &&
                edo__unwind_step(sites.unwinder, &walk->registers, edo__current->fiber.stack);
    edo__hooks = hooks;
    return more;
}

static const char *position(const struct walk *walk) {
    return (const char *)walk->registers.pc; /* NOLINT(performance-no-int-to-ptr) */
}

/* Inlined, since the frame in which it starts must last. ASan gives a caller some bytes early. */
EDO__INLINE bool walk_to(struct walk *walk, const void *caller) {
    if (!edo__world.sim_task) return false;
    if (!sites.unwinder) sites.unwinder = edo__sim_new(sizeof *sites.unwinder);
    walk->steps = 0;
    edo__registers_of_self(&walk->registers);
    while (step(walk)) {
        if (walk->registers.pc - (uintptr_t)caller < 4) return true;
    }
    return false;
}

/* ---- Whom it serves ---- */

static bool is_among(const void *function, const char *const *names) {
    while (*names && edo__hooks_find_in_libc(*names) != function) names++;
    return *names != NULL;
}

static void describe_libc(struct library_code *code, const void *address) {
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    code->function = _Unwind_FindEnclosingFunction((void *)address);
    edo__hooks = hooks;
    if (!code->function) return;
    if (is_among(code->function, fallible_callers))
        code->as_caller = EDO__FALLIBLE;
    else
        code->entry_decides = !is_among(code->function, internal_callers);
    if (is_among(code->function, fallible_entries)) code->as_entry = EDO__FALLIBLE;
    if (is_among(code->function, infallible_entries)) code->as_entry = EDO__INFALLIBLE;
}

/* All nodes share the state of a library that is not copied for each, such as OpenSSL. */
static const struct library_code *library_code_at(const void *address) {
    struct edo__entry *entry = edo__table_find(&sites.code, (uintptr_t)address);
    if (entry) return EDO__CONTAINER(entry, struct library_code, entry);
    struct library_code *code = edo__sim_new(sizeof *code);
    edo__table_add(&sites.code, &code->entry, (uintptr_t)address);
    struct edo__segment segment = {.path = ""};
    edo__find_segment(address, &segment);
    const char *in_libc = edo__hooks_find_in_libc("fopencookie");
    if (edo__is_program_code(address) || edo__is_cxx_runtime(address))
        code->as_caller = EDO__FALLIBLE;
    else if (in_libc >= segment.start && in_libc < segment.end)
        describe_libc(code, address);
    else if (!edo__is_runtime_library(segment.path))
        code->as_caller = EDO__INFALLIBLE;
    return code;
}

static void probe_vasprintf(const char *format, ...) {
    int (*function)(char **, const char *, va_list) = edo__hooks_find_in_libc("vasprintf");
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    vasprintf_probe = PROBING;
    if (function(&text, format, arguments) >= 0) free(text);
    vasprintf_probe = PROBED;
    va_end(arguments);
}

static enum edo__allocation_kind kind_by_entry(const struct library_code *entry,
                                               const void *caller) {
    struct walk walk;
    if (!walk_to(&walk, caller)) return EDO__INTERNAL;
    while (step(&walk) && !edo__is_in_executable(position(&walk))) {
        const struct library_code *outer = library_code_at(position(&walk));
        if (!outer->function) break;
        entry = outer;
    }
    if (vasprintf_probe == PROBING) {
        vasprintf_body = entry->function;
        return EDO__INTERNAL;
    }
    if (entry->as_entry != EDO__INTERNAL) return entry->as_entry;
    if (vasprintf_probe == UNPROBED) probe_vasprintf("");
    return entry->function == vasprintf_body ? EDO__FALLIBLE : EDO__INTERNAL;
}

enum edo__allocation_kind edo__allocation_kind_of(const void *caller) {
    assert(!edo__is_in_executable(caller));
    const struct library_code *code = library_code_at(caller);
    if (!code->entry_decides) return code->as_caller;
    enum edo__allocation_kind kind = kind_by_entry(code, caller);
    if (kind != EDO__INTERNAL) EDO__COUNT_WORK(FRAME, OTHER_FRAMES);
    return kind;
}

/* ---- Where ---- */

static struct edo__allocation_site *site_with(const struct edo__holder *wanted) {
    uint64_t key = 0;
    for (size_t i = 0; i < EDO__HOLDER_FRAMES; i++)
        key = edo__mix(key, (uintptr_t)wanted->frames[i]);
    EDO__TABLE_EACH (entry, &sites.by_frames, key) {
        struct edo__allocation_site *site =
            EDO__CONTAINER(entry, struct edo__allocation_site, entry);
        if (memcmp((const void *)site->holder.frames, (const void *)wanted->frames,
                   sizeof wanted->frames) == 0)
            return site;
    }
    struct edo__allocation_site *site = edo__sim_alloc(sizeof *site);
    *site = (struct edo__allocation_site){.next = sites.all, .holder = *wanted};
    edo__table_add(&sites.by_frames, &site->entry, key);
    return sites.all = site;
}

struct edo__allocation_site *edo__allocation_site_of(const void *caller) {
    struct edo__holder found = {0};
    size_t count = 0;
    if (edo__is_program_code(caller)) found.frames[count++] = (const char *)caller - 1;
    struct walk walk;
    for (bool walks = walk_to(&walk, caller); walks && count < EDO__HOLDER_FRAMES && step(&walk);) {
        if (edo__is_program_code(position(&walk))) found.frames[count++] = position(&walk) - 1;
    }
    /* The task's function has ended in a jump, or is edo's own. */
    if (count == 0 && edo__world.sim_task) found.frames[0] = (const char *)edo__current->fn;
    EDO__COUNT_WORK(FRAME, count + OTHER_FRAMES);
    return site_with(&found);
}

struct edo__allocation_site *edo__allocation_site_at(const void *caller) {
    return site_with(&(struct edo__holder){.frames[0] = caller ? (const char *)caller - 1 : NULL});
}

/* ---- Those that hold the most ---- */

void edo__allocation_site_holds(struct edo__allocation_site *site, uint64_t bytes) {
    site->holder.bytes += bytes;
    site->holder.blocks++;
}

/* Returns the bytes that found no room. */
static uint64_t take_largest(struct edo__holders *out) {
    uint64_t left_out = 0;
    *out = (struct edo__holders){0};
    for (const struct edo__allocation_site *site = sites.all; site; site = site->next) {
        struct edo__holder holder = site->holder;
        for (size_t i = 0; holder.bytes && i < EDO__COUNT(out->all); i++) {
            if (out->all[i].bytes >= holder.bytes) continue;
            struct edo__holder smaller = out->all[i];
            out->all[i] = holder;
            holder = smaller;
        }
        left_out += holder.bytes;
    }
    return left_out;
}

/* A site that this adds comes before those that are yet to be visited. */
static void drop_frame(size_t index) {
    for (struct edo__allocation_site *site = sites.all; site; site = site->next) {
        if (!site->holder.bytes || !site->holder.frames[index]) continue;
        struct edo__holder shorter = site->holder;
        shorter.frames[index] = NULL;
        shorter.bytes = shorter.blocks = 0;
        struct edo__holder *merged = &site_with(&shorter)->holder;
        merged->bytes += site->holder.bytes;
        merged->blocks += site->holder.blocks;
        site->holder.bytes = site->holder.blocks = 0;
    }
}

/* One line can be reached in many ways, as by recursion. So the outer frames go until the sites
 * that fit hold nearly all. */
void edo__allocation_sites_report(struct edo__holders *out) {
    for (size_t depth = EDO__HOLDER_FRAMES;
         take_largest(out) > out->all[0].bytes / 16 && depth > 1;)
        drop_frame(--depth);
}
