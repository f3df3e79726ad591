/* Writes dumps and stall warnings.
 *
 * A dump takes a snapshot of every task before it writes anything, so a slow reader holds up
 * neither a task nor the end of the run. Tasks with the same backtrace share one copy of it. */
#include "runtime/debug/dump.h"
#include "runtime/debug/printer.h"
#include "runtime/debug/snapshot.h"
#include "runtime/debug/symbols.h"
#include "runtime/task/trace.h"
#include "runtime/task/wait.h"
#include "runtime/util/alloc.h"
#include "runtime/util/intern.h"
#include "runtime/util/parse.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* ---- Backtraces ---- */

/* Drops the innermost frames up to edo__wait*() or make_report*(), which tell the user nothing. */
static void drop_internal_frames(struct edo__backtrace *backtrace) {
    enum { MAX_INTERNAL_FRAMES = 12 };
    uint32_t count = 0;
    for (uint32_t i = 0; i < backtrace->count && i < MAX_INTERNAL_FRAMES; i++) {
        struct edo__location locations[EDO__MAX_INLINED];
        const char *function =
            locations[edo__symbolize(backtrace->frames[i], locations) - 1].function;
        if (edo__begins_with(function, "edo__wait") || edo__begins_with(function, "make_report"))
            count = i + 1;
    }
    backtrace->count -= count;
    memmove(backtrace->frames, backtrace->frames + count,
            backtrace->count * sizeof *backtrace->frames);
}

static struct edo__interned *intern_backtrace(struct edo__intern_table *interned,
                                              const struct edo__backtrace *backtrace) {
    assert(backtrace->count <= EDO__BACKTRACE_DEPTH);
    size_t size = backtrace->count * sizeof *backtrace->frames;
    return edo__intern(interned, backtrace, offsetof(struct edo__backtrace, frames) + size);
}

/* ---- The dump ---- */

struct entry {
    edo_task *task;
    struct edo__interned *awaited, *backtrace;
    enum edo__activity activity;
    uint16_t worker;
    bool unanswered, aborted, dormant;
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

    int (*write)(const struct report *report, struct edo__snapshot *snapshot,
                 struct edo__printer *printer);
    struct edo__fiber caller;
    int result;
};

struct list {
    struct edo__task_list tasks;
    struct entry *entries;
    size_t count;
    struct edo__intern_table interned;
};

static int collect_entries(const struct report *report, struct edo__snapshot *snapshot,
                           struct list *list) {
    int rc = edo__task_list_collect(report->runtime, report->wanted, report->arg, &list->tasks);
    if (rc < 0) return rc;
    list->entries = edo__alloc((list->tasks.count + 1) * sizeof *list->entries);
    if (!edo__intern_init(&list->interned, list->tasks.count + 1) || !list->entries) return -ENOMEM;
    for (size_t i = 0; i < list->tasks.count; i++) {
        edo_task *task = list->tasks.tasks[i];
        struct edo__task_snapshot seen;
        edo__snapshot_task(snapshot, task, &seen);
        if (seen.activity == EDO__IS_FINISHED) continue;
        struct entry *entry = &list->entries[list->count++];
        *entry = (struct entry){
            .task = task,
            .awaited = edo__intern(&list->interned, seen.awaited, strlen(seen.awaited) + 1),
            .backtrace = intern_backtrace(&list->interned, &seen.backtrace),
            .activity = seen.activity,
            .worker = (uint16_t)seen.worker,
            .unanswered = seen.unanswered,
            .dormant = seen.dormant,
            /* Relaxed: nothing is read on the strength of it. */
            .aborted = atomic_load_explicit(&task->state, memory_order_relaxed) & EDO__ABORTED,
        };
        if (!entry->awaited || !entry->backtrace) return -ENOMEM;
    }
    return 0;
}

/* Tasks that wait in the same call may have parked by different paths through the scheduler.
 * Without those frames their backtraces are equal, and they form one group. */
static int trim_backtraces(struct list *list) {
    for (size_t i = 0; i < list->count; i++) {
        struct edo__interned *whole = list->entries[i].backtrace;
        if (!whole->derived) {
            struct edo__backtrace backtrace;
            memcpy(&backtrace, whole->bytes, whole->size);
            drop_internal_frames(&backtrace);
            whole->derived = intern_backtrace(&list->interned, &backtrace);
            if (!whole->derived) return -ENOMEM;
        }
        list->entries[i].backtrace = whole->derived;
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
    const struct edo__simulator_ops *simulator = task->runtime->simulator;
    const char *node = simulator ? simulator->node_name(task) : NULL;
    if (node)
        (void)snprintf(buffer, WHERE_SIZE, " on node %s", node);
    else
        (void)snprintf(buffer, WHERE_SIZE, " on worker %u", worker);
    return buffer;
}

static void print_entry(struct edo__printer *printer, const struct entry *entry) {
    static const char *const verbs[] = {"runs", "is ready", "waits for ", "has not started"};
    assert(entry->activity < EDO__COUNT(verbs));
    edo_task *task = entry->task;
    char label[EDO__QUOTED_LABEL_SIZE], place[WHERE_SIZE], stack[64] = "", worker[64] = "";
    const struct edo__inspector *inspector = task->runtime->backend->inspector;
    if (inspector->describe_worker) inspector->describe_worker(task, worker, sizeof worker);
    edo_stack_mark mark;
    if (edo_task_stack_mark(task, &mark) == 0 && mark.used > 0)
        (void)snprintf(stack, sizeof stack, " [stack: %zu of %zu bytes]", mark.used, mark.size);
    bool has_worker = entry->activity != EDO__IS_NEW && !entry->dormant;
    bool has_place = !task->on_thread && (has_worker || task->in_domain);
    edo__print_line(printer, "%s%s %s%s%s%s%s%s%s%s%s",
                    edo__quoted_label(task->id, task->name, label),
                    has_place ? where(task, entry->worker, place) : "", verbs[entry->activity],
                    (const char *)entry->awaited->bytes, task->job ? " [blocking job]" : "",
                    entry->dormant ? " [dormant]" : "", task->migratable ? " [migratable]" : "",
                    entry->aborted ? " [aborted]" : "", stack, worker,
                    entry->unanswered ? " [its thread does not answer SIGURG]" : "");
}

static void print_list(struct edo__printer *printer, struct list *list) {
    qsort(list->entries, list->count, sizeof *list->entries, by_group_and_id);
    size_t counts[EDO__IS_FINISHED] = {0};
    for (size_t i = 0; i < list->count; i++) counts[list->entries[i].activity]++;
    edo__print_line(printer,
                    "edo: dump of %zu task%s: %zu running, %zu ready, %zu waiting, %zu not started",
                    list->count, list->count == 1 ? "" : "s", counts[EDO__IS_RUNNING],
                    counts[EDO__IS_READY], counts[EDO__IS_WAITING], counts[EDO__IS_NEW]);
    for (size_t i = 0; i < list->count && !printer->error; i++) {
        const struct entry *entry = &list->entries[i];
        if (i == 0 || by_group(entry - 1, entry)) edo__print_line(printer, "%s", "");
        print_entry(printer, entry);
        if (i + 1 < list->count && !by_group(entry, entry + 1)) continue;
        struct edo__backtrace backtrace;
        memcpy(&backtrace, entry->backtrace->bytes, entry->backtrace->size);
        edo__print_backtrace(printer, &backtrace);
    }
    edo__print_line(printer, "\nedo: end of dump");
}

static int write_dump(const struct report *report, struct edo__snapshot *snapshot,
                      struct edo__printer *printer) {
    int rc = edo__inspect_begin(report->runtime);
    if (rc < 0) return rc;
    struct list list = {0};
    rc = collect_entries(report, snapshot, &list);
    edo__inspect_end(report->runtime);
    if (rc == 0) rc = trim_backtraces(&list);
    if (rc == 0) print_list(printer, &list);
    edo__intern_free(&list.interned);
    edo__free(list.entries);
    edo__task_list_free(&list.tasks);
    return rc;
}

static int write_stall(const struct report *report, struct edo__snapshot *snapshot,
                       struct edo__printer *printer) {
    edo_task *task = report->holder;
    struct edo__task_snapshot seen;
    int rc = edo__inspect_begin(report->runtime);
    if (rc < 0) return rc;
    edo__snapshot_task(snapshot, task, &seen);
    edo__inspect_end(report->runtime);
    char label[EDO__QUOTED_LABEL_SIZE], place[WHERE_SIZE];
    edo__print_line(printer, "edo: %s%s has run for %" PRId64 " ms without letting other tasks run",
                    edo__quoted_label(task->id, task->name, label),
                    where(task, report->worker, place), report->held / EDO_MS(1));
    edo__printer_flush(printer); /* the first symbol lookup reads the debug information */
    /* A real one may have moved on. A simulated one waits while it blocks. */
    if (seen.activity != EDO__IS_RUNNING && !report->runtime->simulator) return 0;
    drop_internal_frames(&seen.backtrace);
    edo__print_backtrace(printer, &seen.backtrace);
    return 0;
}

/* ---- A stack to report_main on ---- */

/* A report runs on a stack of its own, since the caller's may have only 16 KiB. Leaving that stack
 * also saves the registers for its own backtrace, and keeps the report out of its high-water mark.
 */
struct dump_scratch {
    alignas(16) char stack[1 << 20];
    struct edo__stack description; /* at the top, as a pooled stack has it */
    struct edo__snapshot snapshot;
    struct edo__printer printer;
    struct report *report;
};

static struct edo__fiber *report_main(void *arg) {
    struct dump_scratch *scratch = arg;
    struct report *report = scratch->report;
    scratch->snapshot.context = report->caller.sp;
    scratch->printer.runtime = report->runtime;
    scratch->printer.descriptor = report->descriptor;
    report->result = report->write(report, &scratch->snapshot, &scratch->printer);
    edo__printer_flush(&scratch->printer);
    if (report->result == 0) report->result = scratch->printer.error;
    return &report->caller;
}

__attribute__((noinline)) static int make_report_to(void *arg, int descriptor) {
    struct report *report = arg;
    int saved_errno = errno;
    report->descriptor = descriptor;
    struct dump_scratch *scratch =
        mmap(NULL, sizeof *scratch, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (scratch == MAP_FAILED) return -ENOMEM;
    scratch->description =
        (struct edo__stack){.bottom = scratch->stack, .size = sizeof scratch->stack};
    scratch->report = report;
    struct edo__stack own;
    if (edo__current && edo__task_started(edo__current))
        report->caller.stack = edo__current->fiber.stack;
    else
        edo__fiber_adopt_thread(&report->caller, &own);
    struct edo__fiber fiber = {.stack = &scratch->description};
    edo__fiber_start(&report->caller, &fiber, report_main, scratch);
    edo__fiber_end(&fiber);
    report->caller.stack = NULL;
    munmap(scratch, sizeof *scratch);
    errno = saved_errno;
    return report->result;
}

/* It reads the program's symbols from the host's disk, and cannot wait on its own stack. */
__attribute__((noinline)) static int make_report(struct report *report) {
    const struct edo__simulator_ops *simulator = report->runtime->simulator;
    return simulator ? simulator->on_host(make_report_to, report, report->descriptor)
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
