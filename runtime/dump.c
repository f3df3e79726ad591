/* Writes dumps and stall warnings.
 *
 * A dump first looks at every task and only then writes, so a slow reader holds up neither a task
 * nor the end of the run. Tasks with the same backtrace share one copy of it. */
#include "runtime/alloc.h"
#include "runtime/census.h"
#include "runtime/descriptors.h"
#include "runtime/symbols.h"
#include "runtime/trace.h"
#include "runtime/wait.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* ---- Output ---- */

enum { LONGEST_LINE = 4096 }; /* what a pipe with any room takes at once */

struct output {
    edo_runtime *runtime;
    int descriptor, error;
    size_t used;
    char text[16 * LONGEST_LINE];
};

/* Writes only whole lines that there is room for, and gives up on a reader that has stood still for
 * a second once the root has returned. */
static ssize_t write_some(const struct output *output, const char *text, size_t size) {
    struct pollfd room = {output->descriptor, POLLOUT, 0};
    int ready = poll(&room, 1, 1000);
    if (ready == 0 && atomic_load(&output->runtime->ending)) return -ESHUTDOWN;
    if (ready == 0 || (ready < 0 && errno == EINTR)) return -EAGAIN;
    const char *end = memrchr(text, '\n', EDO__MIN(size, LONGEST_LINE));
    return edo__write_quietly(output->descriptor, text, end ? (size_t)(end - text) + 1 : size);
}

static void flush(struct output *output) {
    for (size_t done = 0; done < output->used && !output->error;) {
        ssize_t size = write_some(output, output->text + done, output->used - done);
        if (size >= 0)
            done += (size_t)size;
        else if (size != -EAGAIN)
            output->error = (int)size;
    }
    output->used = 0;
}

/* Writes happen between lines, so that other threads' lines do not land inside one. */
EDO__PRINTF(2, 3) static void put_line(struct output *output, const char *format, ...) {
    if (output->used + LONGEST_LINE > sizeof output->text) flush(output);
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(output->text + output->used, LONGEST_LINE, format, arguments);
    va_end(arguments);
    output->used += (size_t)EDO__MIN(EDO__MAX(length, 0), LONGEST_LINE - 1);
    output->text[output->used++] = '\n';
}

/* ---- Backtraces ---- */

static bool begins_with(const char *text, const char *start) {
    return text && strncmp(text, start, strlen(start)) == 0;
}

/* The frames at the top belong to edo's waiting or dumping, and say nothing. */
static void drop_machinery(struct edo__backtrace *backtrace) {
    enum { DEEPEST_MACHINERY = 12 };
    uint32_t count = 0;
    for (uint32_t i = 0; i < backtrace->count && i < DEEPEST_MACHINERY; i++) {
        struct edo__place places[EDO__MOST_INLINED];
        const char *function = places[edo__places_of(backtrace->frames[i], places) - 1].function;
        if (begins_with(function, "edo__wait") || begins_with(function, "make_report"))
            count = i + 1;
    }
    backtrace->count -= count;
    memmove(backtrace->frames, backtrace->frames + count,
            backtrace->count * sizeof *backtrace->frames);
}

static void put_place(struct output *output, const char *lead, const struct edo__place *place) {
    const char *function = place->function ? place->function : "an unnamed function";
    if (place->line)
        put_line(output, "    %s %s (%s:%d)", lead, function, place->file, place->line);
    else if (place->file)
        put_line(output, "    %s %s (%s+%#" PRIxPTR ")", lead, function, place->file,
                 place->offset);
    else
        put_line(output, "    %s %s", lead, function);
}

/* Returns the name of the outermost function, or NULL. */
static const char *put_frames(struct output *output, const struct edo__backtrace *backtrace) {
    const char *outermost = NULL;
    for (size_t i = 0; i < backtrace->count; i++) {
        struct edo__place places[EDO__MOST_INLINED];
        size_t count = edo__places_of(backtrace->frames[i], places);
        for (size_t j = 0; j < count; j++) {
            if (begins_with(places[j].function, "edo__task_run")) return outermost;
            put_place(output, "in", &places[j]);
            outermost = places[j].function;
        }
    }
    if (backtrace->count > 0 && !backtrace->whole) put_line(output, "    and more");
    return NULL;
}

static void put_backtrace(struct output *output, const struct edo__backtrace *backtrace) {
    const char *outermost = put_frames(output, backtrace);
    struct edo__place places[EDO__MOST_INLINED];
    const struct edo__place *entry = &places[edo__places_of(backtrace->entry, places) - 1];
    if (!outermost || !entry->function || strcmp(outermost, entry->function) != 0)
        put_place(output, "spawned as", entry);
}

/* ---- Keeping one copy of equal things ---- */

struct copy {
    struct copy *next;    /* in its bucket */
    struct copy *trimmed; /* of a backtrace: the same without machinery, once that is known */
    size_t size, order;
    uintptr_t bytes[];
};

struct copies {
    struct copy **buckets;
    size_t bucket_count, count;
};

/* NULL without memory. */
static struct copy *keep(struct copies *copies, const void *bytes, size_t size) {
    uint64_t hash = 0;
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    struct copy **bucket = &copies->buckets[(hash ^ hash >> 32) % copies->bucket_count];
    for (struct copy *copy = *bucket; copy; copy = copy->next) {
        if (copy->size == size && memcmp(copy->bytes, bytes, size) == 0) return copy;
    }
    struct copy *copy = edo__alloc(sizeof *copy + size);
    if (!copy) return NULL;
    *copy = (struct copy){.next = *bucket, .size = size, .order = copies->count++};
    memcpy(copy->bytes, bytes, size);
    return *bucket = copy;
}

static struct copy *keep_backtrace(struct copies *copies, const struct edo__backtrace *backtrace) {
    size_t size = backtrace->count * sizeof *backtrace->frames;
    return keep(copies, backtrace, offsetof(struct edo__backtrace, frames) + size);
}

static void copies_free(struct copies *copies) {
    for (size_t i = 0; copies->buckets && i < copies->bucket_count; i++) {
        for (struct copy *copy = copies->buckets[i], *next = NULL; copy; copy = next) {
            next = copy->next;
            edo__free(copy);
        }
    }
    edo__free((void *)copies->buckets);
}

/* ---- The dump ---- */

struct entry {
    edo_task *task;
    struct copy *awaited, *backtrace;
    enum edo__activity activity;
    uint16_t worker;
    bool silent, aborted;
};

struct report {
    edo_runtime *runtime;
    int descriptor;
    edo__task_filter wanted;
    const void *arg;
    /* For a stall. */
    edo_task *holder;
    unsigned worker;
    edo_duration held;

    int (*write)(const struct report *report, struct edo__census *census, struct output *output);
    struct edo__fiber caller;
    int result;
};

struct list {
    struct edo__roll roll;
    struct entry *entries;
    size_t count;
    struct copies copies;
};

static int take_list(const struct report *report, struct edo__census *census, struct list *list) {
    int rc = edo__roll_call(report->runtime, report->wanted, report->arg, &list->roll);
    if (rc < 0) return rc;
    list->entries = edo__alloc((list->roll.count + 1) * sizeof *list->entries);
    list->copies.bucket_count = list->roll.count + 1;
    list->copies.buckets = edo__alloc_zeroed(list->copies.bucket_count * sizeof(struct copy *));
    if (!list->entries || !list->copies.buckets) return -ENOMEM;
    for (size_t i = 0; i < list->roll.count; i++) {
        edo_task *task = list->roll.tasks[i];
        struct edo__sighting seen;
        edo__census_look(census, task, &seen);
        if (seen.activity == EDO__IS_GONE) continue;
        struct entry *entry = &list->entries[list->count++];
        *entry = (struct entry){
            .task = task,
            .awaited = keep(&list->copies, seen.awaited, strlen(seen.awaited) + 1),
            .backtrace = keep_backtrace(&list->copies, &seen.backtrace),
            .activity = seen.activity,
            .worker = (uint16_t)seen.worker,
            .silent = seen.silent,
            /* Relaxed: nothing is read on the strength of it. */
            .aborted = atomic_load_explicit(&task->state, memory_order_relaxed) & EDO__ABORTED,
        };
        if (!entry->awaited || !entry->backtrace) return -ENOMEM;
    }
    return 0;
}

/* Tasks that wait in one place may have left it by different paths through the scheduler. */
static int trim_backtraces(struct list *list) {
    for (size_t i = 0; i < list->count; i++) {
        struct copy *whole = list->entries[i].backtrace;
        if (!whole->trimmed) {
            struct edo__backtrace backtrace;
            memcpy(&backtrace, whole->bytes, whole->size);
            drop_machinery(&backtrace);
            whole->trimmed = keep_backtrace(&list->copies, &backtrace);
            if (!whole->trimmed) return -ENOMEM;
        }
        list->entries[i].backtrace = whole->trimmed;
    }
    return 0;
}

static int compare(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int by_group(const struct entry *a, const struct entry *b) {
    return a->activity != b->activity ? compare(a->activity, b->activity)
                                      : compare(a->backtrace->order, b->backtrace->order);
}

static int by_group_and_id(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    return by_group(a, b) ? by_group(a, b) : compare(a->task->id, b->task->id);
}

enum { WHERE_SIZE = EDO_MAX_NAME + 32 };

static const char *where(const edo_task *task, unsigned worker, char buffer[WHERE_SIZE]) {
    const struct edo__backend *backend = task->runtime->backend;
    const char *node = backend->place ? backend->place(task) : NULL;
    if (node)
        (void)snprintf(buffer, WHERE_SIZE, " on node %s", node);
    else
        (void)snprintf(buffer, WHERE_SIZE, " on worker %u", worker);
    return buffer;
}

static void put_entry(struct output *output, const struct entry *entry) {
    static const char *const verbs[] = {"runs", "is ready", "waits for ", "has not started"};
    edo_task *task = entry->task;
    char label[EDO__QUOTED_LABEL_SIZE], place[WHERE_SIZE], stack[64] = "";
    edo_stack_mark mark;
    if (edo_task_stack_mark(task, &mark) == 0 && mark.used > 0)
        (void)snprintf(stack, sizeof stack, " [stack: %zu of %zu bytes]", mark.used, mark.size);
    bool has_place = !task->on_thread && (entry->activity != EDO__IS_NEW || task->mortal);
    put_line(output, "%s%s %s%s%s%s%s%s%s", edo__quoted_label(task->id, task->name, label),
             has_place ? where(task, entry->worker, place) : "", verbs[entry->activity],
             (const char *)entry->awaited->bytes, task->job ? " [blocking job]" : "",
             task->migratable ? " [migratable]" : "", entry->aborted ? " [aborted]" : "", stack,
             entry->silent ? " [its thread does not answer SIGURG]" : "");
}

static void put_list(struct output *output, struct list *list) {
    qsort(list->entries, list->count, sizeof *list->entries, by_group_and_id);
    size_t counts[EDO__IS_GONE] = {0};
    for (size_t i = 0; i < list->count; i++) counts[list->entries[i].activity]++;
    put_line(output,
             "edo: dump of %zu task%s: %zu running, %zu ready, %zu waiting, %zu not started",
             list->count, list->count == 1 ? "" : "s", counts[EDO__RUNS], counts[EDO__IS_READY],
             counts[EDO__WAITS], counts[EDO__IS_NEW]);
    for (size_t i = 0; i < list->count && !output->error; i++) {
        const struct entry *entry = &list->entries[i];
        if (i == 0 || by_group(entry - 1, entry)) put_line(output, "%s", "");
        put_entry(output, entry);
        if (i + 1 < list->count && !by_group(entry, entry + 1)) continue;
        struct edo__backtrace backtrace;
        memcpy(&backtrace, entry->backtrace->bytes, entry->backtrace->size);
        put_backtrace(output, &backtrace);
    }
    put_line(output, "\nedo: end of dump");
}

static int write_dump(const struct report *report, struct edo__census *census,
                      struct output *output) {
    int rc = edo__visit_begin(report->runtime);
    if (rc < 0) return rc;
    struct list list = {0};
    rc = take_list(report, census, &list);
    edo__visit_end(report->runtime);
    if (rc == 0) rc = trim_backtraces(&list);
    if (rc == 0) put_list(output, &list);
    copies_free(&list.copies);
    edo__free(list.entries);
    edo__roll_free(&list.roll);
    return rc;
}

static int write_stall(const struct report *report, struct edo__census *census,
                       struct output *output) {
    edo_task *task = report->holder;
    struct edo__sighting seen;
    int rc = edo__visit_begin(report->runtime);
    if (rc < 0) return rc;
    edo__census_look(census, task, &seen);
    edo__visit_end(report->runtime);
    char label[EDO__QUOTED_LABEL_SIZE], place[WHERE_SIZE];
    put_line(output, "edo: %s%s has run for %" PRId64 " ms without letting other tasks run",
             edo__quoted_label(task->id, task->name, label), where(task, report->worker, place),
             report->held / EDO_MS(1));
    flush(output); /* the first look at the symbols takes a while */
    if (seen.activity != EDO__RUNS) return 0;
    drop_machinery(&seen.backtrace);
    put_backtrace(output, &seen.backtrace);
    return 0;
}

/* ---- A stack to work on ---- */

/* The caller may have 16 KiB. Leaving its stack also saves the registers for its own backtrace, and
 * keeps the report out of its high-water mark. */
struct workshop {
    alignas(16) char stack[1 << 20];
    struct edo__stack description; /* at the top, as a pooled stack has it */
    struct edo__census census;
    struct output output;
    struct report *report;
};

static struct edo__fiber *work(void *arg) {
    struct workshop *workshop = arg;
    struct report *report = workshop->report;
    workshop->census.context = report->caller.sp;
    workshop->output.runtime = report->runtime;
    workshop->output.descriptor = report->descriptor;
    report->result = report->write(report, &workshop->census, &workshop->output);
    flush(&workshop->output);
    if (report->result == 0) report->result = workshop->output.error;
    return &report->caller;
}

__attribute__((noinline)) static int make_report_to(void *arg, int descriptor) {
    struct report *report = arg;
    int saved_errno = errno;
    report->descriptor = descriptor;
    struct workshop *workshop =
        mmap(NULL, sizeof *workshop, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (workshop == MAP_FAILED) return -ENOMEM;
    workshop->description =
        (struct edo__stack){.bottom = workshop->stack, .size = sizeof workshop->stack};
    workshop->report = report;
    struct edo__stack own;
    if (edo__current && edo__task_started(edo__current))
        report->caller.stack = edo__current->fiber.stack;
    else
        edo__fiber_adopt_thread(&report->caller, &own);
    struct edo__fiber fiber = {.stack = &workshop->description};
    edo__fiber_start(&report->caller, &fiber, work, workshop);
    edo__fiber_end(&fiber);
    report->caller.stack = NULL;
    munmap(workshop, sizeof *workshop);
    errno = saved_errno;
    return report->result;
}

/* It reads the program's symbols from the host's disk, and cannot wait on its own stack. */
__attribute__((noinline)) static int make_report(struct report *report) {
    const struct edo__backend *backend = report->runtime->backend;
    return backend && backend->on_host
               ? backend->on_host(make_report_to, report, report->descriptor)
               : make_report_to(report, report->descriptor);
}

void edo__dump_to_stderr(edo_runtime *runtime, edo__task_filter wanted, const void *arg) {
    struct report report = {runtime, STDERR_FILENO, wanted, arg, .write = write_dump};
    if (make_report(&report) == -ENOMEM) edo__log("there is not enough memory for a dump");
}

void edo__report_stall(edo_task *task, unsigned worker, edo_duration held) {
    make_report(&(struct report){task->runtime, STDERR_FILENO, .holder = task, .worker = worker,
                                 .held = held, .write = write_stall});
}

int edo_runtime_dump(edo_runtime *runtime, int descriptor) {
    if (!runtime) return -EINVAL;
    if (descriptor < 0) return -EBADF;
    if (!runtime->backend) return -EPERM;
    return make_report(&(struct report){runtime, descriptor, .write = write_dump});
}

int edo_dump(int descriptor) {
    return edo_runtime_dump(edo__self()->runtime, descriptor);
}
