/* The settings for looking into a run, visits to it from any thread, and its counters. */
#include "runtime/insight.h"

#include "runtime/alloc.h"
#include "runtime/trace.h"
#include "runtime/words.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* ---- Settings ---- */

#define LEAST_STALL EDO_MS(1)

static bool is_one_of(const char *word, const char *const words[4]) {
    for (int i = 0; i < 4; i++) {
        if (strcasecmp(word, words[i]) == 0) return true;
    }
    return false;
}

static bool is_off(const char *word) {
    return is_one_of(word, (const char *[]){"0", "off", "no", "false"});
}

static bool is_valid_stall(edo_duration duration) {
    return duration == 0 || duration >= LEAST_STALL;
}

/* A handler cannot return from a fault, and a dump interrupts threads with SIGURG. */
static bool is_valid_signal(int number) {
    static const int unfit[] = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGILL,
                                SIGFPE,  SIGTRAP, SIGABRT, SIGSYS, SIGURG};
    for (size_t i = 0; i < EDO__COUNT(unfit); i++) {
        if (number == unfit[i]) return false;
    }
    return (number >= 0 && number <= SIGSYS) || (number >= SIGRTMIN && number <= SIGRTMAX);
}

/* A bare number is refused: people mean milliseconds by it as often as seconds. */
static bool read_stall(const char *text, struct edo__insight *insight) {
    insight->stall_warning = 0;
    if (is_off(text)) return true;
    return text[strspn(text, "0123456789.")] &&
           edo__parse_duration(text, &insight->stall_warning) &&
           insight->stall_warning >= LEAST_STALL;
}

static bool read_signal(const char *text, struct edo__insight *insight) {
    insight->dump_signal = 0;
    if (is_off(text)) return true;
    const char *name = text + (strncasecmp(text, "SIG", 3) == 0 ? 3 : 0);
    size_t digits = strspn(text, "0123456789");
    int number = digits <= 2 && !text[digits] ? (int)strtol(text, NULL, 10) : 0;
    for (int i = 1; i < NSIG; i++) {
        if (sigabbrev_np(i) && strcasecmp(name, sigabbrev_np(i)) == 0) number = i;
    }
    insight->dump_signal = number;
    return number != 0 && is_valid_signal(number);
}

static bool read_marks(const char *text, struct edo__insight *insight) {
    insight->stack_marks = insight->tells_worst_mark = !is_off(text);
    return is_off(text) || is_one_of(text, (const char *[]){"1", "on", "yes", "true"});
}

static const struct variable {
    const char *name;
    bool (*read)(const char *text, struct edo__insight *insight);
    const char *expected;
} variables[] = {
    {"EDO_STALL_WARNING", read_stall, "a duration of 1ms or more, such as 100ms or 1.5s, or off"},
    {"EDO_DUMP_SIGNAL", read_signal, "a signal that a dump can use, such as USR1 or QUIT, or off"},
    {"EDO_STACK_MARKS", read_marks, "on or off"},
};

/* One that is blank counts as unset. */
static bool read_variable(const struct variable *variable, struct edo__insight *insight) {
    const char *value = getenv(variable->name);
    if (!value) return true;
    char text[64];
    int length = snprintf(text, sizeof text, "%s", value + strspn(value, " \t"));
    bool fits = (size_t)length < sizeof text;
    while (fits && length > 0 && isspace((unsigned char)text[length - 1])) text[--length] = '\0';
    if (length == 0 || (fits && variable->read(text, insight))) return true;
    edo__log("%s=\"%.200s\" is not %s", variable->name, value, variable->expected);
    return false;
}

/* ---- The run's life ---- */

/* For tools/edo_gdb.py. A run that finds no room is not listed. Relaxed: only a debugger reads. */
__attribute__((used)) _Atomic(edo_runtime *) edo__runs[64];

static void relist(edo_runtime *old, edo_runtime *new) {
    for (size_t i = 0; i < EDO__COUNT(edo__runs); i++) {
        edo_runtime *expected = old;
        if (atomic_compare_exchange_strong_explicit(&edo__runs[i], &expected, new,
                                                    memory_order_relaxed, memory_order_relaxed))
            return;
    }
}

int edo__insight_configure(struct edo__insight *insight, const edo_options *options) {
    if (options) {
        if (!is_valid_stall(options->stall_warning) || !is_valid_signal(options->dump_signal))
            return -EINVAL;
        insight->stall_warning = options->stall_warning;
        insight->dump_signal = options->dump_signal;
        insight->stack_marks = options->stack_marks;
    }
    for (size_t i = 0; i < EDO__COUNT(variables); i++) {
        if (!read_variable(&variables[i], insight)) return -EINVAL;
    }
    return 0;
}

void edo__insight_open(edo_runtime *runtime) {
    relist(NULL, runtime);
}

void edo__insight_close(edo_runtime *runtime) {
    struct edo__insight *insight = &runtime->insight;
    edo__lock(&insight->lock);
    if (!insight->closed) relist(runtime, NULL);
    insight->closed = true;
    while (insight->visitors > 0) {
        edo__unlock(&insight->lock);
        nanosleep(&(struct timespec){.tv_nsec = EDO_US(100)}, NULL);
        edo__lock(&insight->lock);
    }
    edo__unlock(&insight->lock);
}

int edo__visit_begin(edo_runtime *runtime) {
    if (runtime->descriptors_gone) return -ESHUTDOWN; /* in a fork, where a lock may be stuck */
    struct edo__insight *insight = &runtime->insight;
    edo__lock(&insight->lock);
    bool closed = insight->closed;
    insight->visitors += !closed;
    edo__unlock(&insight->lock);
    if (closed) return -ESHUTDOWN;
    if (runtime->backend->inspector->check_caller) runtime->backend->inspector->check_caller();
    return 0;
}

void edo__visit_end(edo_runtime *runtime) {
    edo__lock(&runtime->insight.lock);
    runtime->insight.visitors--;
    edo__unlock(&runtime->insight.lock);
}

int edo_runtime_stats(edo_runtime *runtime, edo_worker_stats *stats, size_t capacity) {
    if (!runtime || (!stats && capacity > 0)) return -EINVAL;
    int rc = edo__visit_begin(runtime);
    if (rc < 0) return rc;
    for (unsigned i = 0; i < runtime->lane_count && i < capacity; i++) {
        stats[i] = (edo_worker_stats){0};
        runtime->backend->inspector->count(runtime, i, &stats[i]);
    }
    edo__visit_end(runtime);
    return (int)runtime->lane_count;
}

/* ---- Tasks ---- */

static bool add_to_roll(struct edo__roll *roll, size_t *capacity, edo_task *task) {
    if (roll->count == *capacity) {
        *capacity = EDO__MAX(2 * *capacity, 64);
        edo_task **grown = edo__realloc((void *)roll->tasks, *capacity * sizeof(edo_task *));
        if (!grown) return false;
        roll->tasks = grown;
    }
    roll->tasks[roll->count++] = edo_task_ref(task);
    return true;
}

static int by_id(const void *left, const void *right) {
    uint64_t a = (*(edo_task *const *)left)->id, b = (*(edo_task *const *)right)->id;
    return (a > b) - (a < b);
}

int edo__roll_call(edo_runtime *runtime, edo__task_filter wanted, const void *arg,
                   struct edo__roll *out) {
    struct edo__roll roll = {0};
    size_t capacity = 0;
    bool room = true;
    for (unsigned i = 0; room && i < runtime->lane_count; i++) {
        struct edo__lane *lane = &runtime->lanes[i];
        edo__lock(&lane->lock);
        EDO__LIST_EACH (link, &lane->tasks) {
            edo_task *task = EDO__CONTAINER(link, edo_task, member);
            if (room && (!wanted || wanted(task, arg))) room = add_to_roll(&roll, &capacity, task);
        }
        edo__unlock(&lane->lock);
    }
    if (!room) {
        edo__roll_free(&roll);
        return -ENOMEM;
    }
    if (roll.count > 1) qsort((void *)roll.tasks, roll.count, sizeof(edo_task *), by_id);
    *out = roll;
    return 0;
}

void edo__roll_free(struct edo__roll *roll) {
    for (size_t i = 0; i < roll->count; i++) edo_task_unref(roll->tasks[i]);
    edo__free((void *)roll->tasks);
}

/* How many bytes make up the character at text, or 0 if it is a control or not UTF-8. */
static size_t printable_length(const unsigned char *text) {
    if (*text < 0x80) return *text >= ' ' && *text != 0x7f;
    if (*text < 0xc2 || *text > 0xf4 || (*text == 0xc2 && text[1] < 0xa0)) return 0;
    size_t length = 2 + (size_t)(*text >= 0xe0) + (size_t)(*text >= 0xf0);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
    }
    return length;
}

const char *edo__quoted_label(uint64_t id, const char *name, char buffer[EDO__QUOTED_LABEL_SIZE]) {
    char *end = edo__put_number(stpcpy(buffer, "task "), id);
    if (!*name) return buffer;
    end = stpcpy(end, " \"");
    for (const unsigned char *at = (const unsigned char *)name; *at;) {
        size_t length = printable_length(at);
        if (*at == '"' || *at == '\\') *end++ = '\\';
        if (length == 0) end += sprintf(end, "\\x%02x", *at++);
        end = mempcpy(end, at, length);
        at += length;
    }
    stpcpy(end, "\"");
    return buffer;
}
