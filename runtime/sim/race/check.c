/* Joins the race check to the simulator. The package's link flags pull this file in. */
#include "runtime/sim/race/exempt.h"
#include "runtime/sim/race/format.h"
#include "runtime/sim/race/heap.h"
#include "runtime/sim/race/order.h"
#include "runtime/sim/race/storage.h"
#include "runtime/task/joinset.h"

static const char *build_error(void) {
    if (edo__sanitized)
        return "edo-sim-race cannot be combined with AddressSanitizer or ThreadSanitizer: build "
               "the test a second time for that, with edo-sim";
    if (!edo__race_instrumented)
        return "the program links edo-sim-race, but none of its code calls the race check: compile "
               "it with that package's flags too, and with no separate step for preprocessing, as "
               "distcc, -save-temps and ccache without run_second_cpp have";
    return NULL;
}

static void run_begins(void) {
    edo__race_tasks_begin();
    edo__race_storage_begin();
    edo__pages_begin();
    edo__shadow_begin();
    edo__race_sites_begin();
    edo__find_thread_locals();
    edo__find_constants();
}

/* A task that still uses the variables of the stack's last owner races with this, unless it is the
 * new owner. Its argument is the one such pointer that can be told from those to its own. */
static void task_starts(void) {
    struct edo__race_task *task = edo__race_tasks.running;
    const struct edo__stack *stack = edo__current->fiber.stack;
    task->stack_bottom = (uintptr_t)stack->bottom;
    task->stack_top = (uintptr_t)stack;
    if (task->ignoring) {
        edo__race_fresh(stack->bottom, stack->size);
        return;
    }
    const char *entry = (const char *)edo__current->fn + 1;
    uintptr_t arg = (uintptr_t)edo__current->arg;
    if (arg - task->stack_bottom < stack->size)
        edo__shadow_access(task, arg, 1, EDO__READ,
                           edo__race_site_of(task, entry, "started with it as its argument", 0));
    edo__shadow_take_over(task, task->stack_bottom, task->stack_top,
                          edo__race_site_of(task, entry, "started on a stack that was free", 0));
}

static void task_returns(void) {
    edo__race_release(edo__current);
    if (edo__current->in_set) edo__race_release(edo__joinset_of(edo__current));
}

static void step_ends(void) {
    const struct edo__race_task *task = edo__race_tasks.running;
    if (task && task->orders_worker) edo__race_release(task->worker);
    edo__race_tasks.running = NULL;
}

static struct edo__vector_clock *snapshot_of(struct edo__sim_task *sim_task) {
    return edo__vector_clock_ref(edo__race_publish(sim_task->race));
}

static void acquire_for(struct edo__sim_task *sim_task, const struct edo__vector_clock *clock) {
    edo__race_acquire_clock(sim_task->race, clock);
}

static void call_reads(const void *address, size_t size, const char *call, const void *caller) {
    edo__race_touch(address, size, EDO__READ, call, (struct edo__caller){caller, 0});
}

static void call_writes(const void *address, size_t size, const char *call, const void *caller) {
    edo__race_touch(address, size, EDO__WRITE, call, (struct edo__caller){caller, 0});
}

static void read_format(const char *format, va_list arguments, const char *call,
                        const void *caller) {
    edo__race_format(format, arguments, call, (struct edo__caller){caller, 0});
}

static void write_after(const void *address, size_t size, const char *call, const void *code) {
    struct edo__race_task *task = edo__race_self();
    if (task && !task->ignoring)
        edo__shadow_access(task, (uintptr_t)address, size, EDO__WRITE,
                           edo__race_site_of(task, (const char *)code + 1, call, size));
}

extern const struct edo__race_check edo__race_detector;
const struct edo__race_check edo__race_detector = {
    .release = edo__race_release,
    .acquire = edo__race_acquire,
    .forget = edo__race_forget,
    .snapshot = edo__race_snapshot,
    .acquire_snapshot = edo__race_acquire_snapshot,
    .drop_snapshot = edo__vector_clock_unref,
    .copy_snapshot = edo__vector_clock_ref,
    .snapshot_of = snapshot_of,
    .acquire_for = acquire_for,
    .read = call_reads,
    .write = call_writes,
    .read_format = read_format,
    .write_after = write_after,
    .fresh = edo__race_fresh,
    .allocated = edo__heap_add,
    .exempt = edo__race_exempt,
    .ignore = edo__race_ignore,
    .build_error = build_error,
    .run_begins = run_begins,
    .run_ends = edo__race_tasks_begin,
    .task_spawned = edo__race_task_spawned,
    .task_starts = task_starts,
    .task_returns = task_returns,
    .task_gone = edo__race_task_gone,
    .step_begins = edo__race_step_begins,
    .step_ends = step_ends,
};

/* Before the program's own constructors, one of which may start a run. */
__attribute__((constructor(101))) static void install(void) {
    edo__race_check = &edo__race_detector;
}
