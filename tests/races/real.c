/* usage: PROGRAM NUMBER HINTS LINGER_MS
 * Runs one generated program on the real backend, under TSan. This file is not instrumented, since
 * it changes TSan's fiber between a function's entry and its exit. */
#include "tests/races/program.h"

#include <sanitizer/tsan_interface.h>

enum { WORKERS = 8, NAP_US = 200, NAPS_ON_WORKER = 100 };

static unsigned hints_on, linger_ms;

/* With HINT_EDO an actor's own code runs as a fiber that learns nothing from edo's. */
static struct view {
    void *own, *edos;
    int depth; /* in edo from 0 up */
} views[MAX_ACTORS];
static _Atomic pid_t threads[MAX_ACTORS]; /* on which each actor has started */
static void *idle_fiber;                  /* comes after nothing */

void enter_edo(struct actor *self) {
    struct view *view = &views[self - actors];
    if (hints_on & HINT_EDO && ++view->depth == 0)
        __tsan_switch_to_fiber(view->edos, __tsan_switch_to_fiber_no_sync);
}

void leave_edo(struct actor *self) {
    struct view *view = &views[self - actors];
    if (!(hints_on & HINT_EDO) || view->depth-- != 0) return;
    view->edos = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(view->own, __tsan_switch_to_fiber_no_sync);
}

/* A wait in edo would order the task after whatever its worker does meanwhile. So it keeps the
 * worker, until it seems that the awaited task needs that. */
void nap(struct actor *self, int naps) {
    if (naps < NAPS_ON_WORKER) {
        usleep(NAP_US);
        return;
    }
    enter_edo(self);
    {
        EDO_SHIELD();
        OK(edo_sleep(EDO_US(NAP_US)));
    }
    leave_edo(self);
}

void note_start(struct actor *self) {
    for (int i = 0; i < MAX_ACTORS; i++) {
        if (threads[i] == gettid()) puts("shared");
    }
    threads[self - actors] = gettid();
}

void await_start(struct actor *self, struct actor *child) {
    UNTIL(threads[child - actors]);
}

void linger(void) {
    usleep(1000 * linger_ms);
}

void hint_release(unsigned hints, void *object) {
    if (hints & hints_on) __tsan_release(object);
}

void hint_acquire(unsigned hints, void *object) {
    if (hints & hints_on) __tsan_acquire(object);
}

/* NOLINTBEGIN: TSan's own names, with the types that gcc has for them */
void __tsan_atomic32_store(volatile void *at, unsigned value, int order);
void __tsan_write_range(void *at, long size);
/* NOLINTEND */

/* A release store replaces the flag's clock, here with an empty one. */
void hint_sequence_ends(atomic_int *flag) {
    if (!(hints_on & HINT_SEQUENCES)) return;
    void *fiber = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(idle_fiber, __tsan_switch_to_fiber_no_sync);
    __tsan_atomic32_store(flag, (unsigned)*flag, memory_order_release);
    __tsan_switch_to_fiber(fiber, __tsan_switch_to_fiber_no_sync);
}

void hint_return(struct record *local) {
    if (hints_on & HINT_RETURNS) __tsan_write_range(local, sizeof *local);
}

bool hint_skips(void) {
    return hints_on & HINT_CELLS;
}

/* edo's fiber has used the same stack, and would seem to race with the actor's own. */
struct record *on_stack(struct record *local) {
    return hints_on & HINT_EDO ? malloc(sizeof *local) : local;
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    hints_on = (unsigned)strtoul(argv[2], NULL, 10);
    linger_ms = (unsigned)strtoul(argv[3], NULL, 10);
    if (hints_on & HINT_SEQUENCES) idle_fiber = __tsan_create_fiber(0);
    for (int i = 0; hints_on & HINT_EDO && i < MAX_ACTORS; i++)
        views[i].own = __tsan_create_fiber(0);
    const struct program *program = &programs[strtoul(argv[1], NULL, 10)];
    OK(edo_run(run_program, (void *)program, &(edo_options){.workers = WORKERS}));
    return 0;
}
