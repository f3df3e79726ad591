/* What the simulator tells the race check: which accesses production orders, and which memory its
 * calls touch for the program. None of this makes a draw or changes the run.
 *
 * Each call is about the running task, and does nothing between steps. */
#ifndef EDO_RUNTIME_SIM_CORE_HAPPENS_BEFORE_H
#define EDO_RUNTIME_SIM_CORE_HAPPENS_BEFORE_H

#include "runtime/sim/core/world.h"

#include <stdarg.h>

/* All that a task had done at some moment, and all that was ordered before that. */
struct edo__vector_clock;

struct edo__race_check {
    /* What the task has done so far happens before whatever follows a later acquire of the object.
     * The address is only a name, and each boot has objects of its own. */
    void (*release)(const void *object);
    void (*acquire)(const void *object);
    void (*forget)(const void *object); /* the address now names a new object */

    /* The same for order that travels with a message or an item. A snapshot is a release into a
     * clock of its own, which lasts until it is dropped. Both of the others accept NULL. */
    struct edo__vector_clock *(*snapshot)(void);
    void (*acquire_snapshot)(const struct edo__vector_clock *clock);
    void (*drop_snapshot)(struct edo__vector_clock *clock);
    struct edo__vector_clock *(*copy_snapshot)(const struct edo__vector_clock *clock);
    /* For a transfer that is made while its task waits. These two work between steps too. */
    struct edo__vector_clock *(*snapshot_of)(struct edo__sim_task *sim_task);
    void (*acquire_for)(struct edo__sim_task *sim_task, const struct edo__vector_clock *clock);

    /* `call` names the function that touches the memory, and `caller` is its return address. */
    void (*read)(const void *address, size_t size, const char *call, const void *caller);
    void (*write)(const void *address, size_t size, const char *call, const void *caller);
    /* The same for the strings that a format of printf's reads. Leaves `arguments` as it is. */
    void (*read_format)(const char *format, va_list arguments, const char *call,
                        const void *caller);
    /* The same for what edo does by itself, once the program's function at `code` has returned. */
    void (*write_after)(const void *address, size_t size, const char *call, const void *code);

    /* The memory begins a new life, as a block from an allocator does: its accesses and objects are
     * forgotten. This one works between steps too. All of edo's own blocks are announced. */
    void (*fresh)(const void *address, size_t size);
    void (*allocated)(const void *block, size_t size); /* the same for a block of malloc's */
    /* From now on the task's accesses race with nothing, nor do those of the tasks that it spawns.
     */
    void (*exempt)(void);
    void (*ignore)(bool begins); /* the same for a while, and for this task alone. It nests. */

    /* ---- For the run and the scheduler ---- */

    const char *(*build_error)(void); /* why the program cannot be checked, or NULL */
    void (*run_begins)(void);
    void (*run_ends)(void); /* not called in a fork */
    /* It comes after all that the running task has done. */
    void (*task_spawned)(struct edo__sim_task *sim_task);
    void (*task_starts)(void);
    void (*task_returns)(void); /* releases on its edo_task, and on its edo_joinset */
    void (*task_gone)(struct edo__sim_task *sim_task);
    void (*step_begins)(struct edo__sim_task *sim_task);
    void (*step_ends)(void);
};

/* NULL unless the program has edo-sim-race. */
extern const struct edo__race_check *edo__race_check;

#define EDO__RACE_CHECK(entry, ...)                                              \
    do {                                                                         \
        if (EDO__UNLIKELY(edo__race_check)) edo__race_check->entry(__VA_ARGS__); \
    } while (0)

#endif
