/* The calls that compilers put at plain accesses, and at each function's entry and exit. */
#include "runtime/sim/race/access.h"

#include "runtime/sim/core/preempt.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/race/exempt.h"
#include "runtime/sim/race/heap.h"
#include "runtime/sim/race/storage.h"

#include <string.h>

/* A switch between plain accesses matters only if they race, and that is found without one. These
 * points are for loops that spin, and for races that are exempt. A prime fits no loop's length. */
enum { ACCESSES_PER_POINT = 251 };

bool edo__race_instrumented;

EDO__RACE_ENTRY(void, __tsan_init, void) {
    edo__race_instrumented = true;
}

/* ---- Accesses ---- */

EDO__OUTLINED void access_at_point(struct edo__race_task *task, uintptr_t address, size_t size,
                                   unsigned kind, const void *pc) {
    task->until_point = ACCESSES_PER_POINT;
    edo__preemption_point(EDO__AT_ACCESS, pc);
    if (!edo__is_private(task, address) && !task->ignoring)
        (kind == EDO__WRITE ? edo__shadow_write : edo__shadow_read)(task, address, size, pc);
}

EDO__INLINE void on_access(const void *pointer, size_t size, unsigned kind, const void *pc) {
    struct edo__race_task *task = edo__race_self();
    uintptr_t address = (uintptr_t)pointer;
    if (EDO__UNLIKELY(!task)) return;
    if (EDO__UNLIKELY(--task->until_point == 0))
        access_at_point(task, address, size, kind, pc);
    else if (!edo__is_private(task, address) && !task->ignoring &&
             (size > EDO__WORD || !edo__shadow_has(task, address, size, kind)))
        (kind == EDO__WRITE ? edo__shadow_write : edo__shadow_read)(task, address, size, pc);
}

#define ACCESS(name, size, kind)                                 \
    EDO__RACE_ENTRY(void, __tsan_##name##size, const void *at) { \
        on_access(at, size, kind, __builtin_return_address(0));  \
    }

#define SAME(name, as, size)                                                      \
    __attribute__((weak, visibility("default"), alias("__tsan_" #as #size))) void \
        edo__entry_##name##size(const void *at) __asm__("__tsan_" #name #size);

/* A volatile access races like any other. */
#define ACCESSES(size)                          \
    ACCESS(read, size, EDO__READ)               \
    ACCESS(write, size, EDO__WRITE)             \
    SAME(unaligned_read, read, size)            \
    SAME(volatile_read, read, size)             \
    SAME(unaligned_volatile_read, read, size)   \
    SAME(unaligned_write, write, size)          \
    SAME(volatile_write, write, size)           \
    SAME(unaligned_volatile_write, write, size) \
    SAME(read_write, write, size)               \
    SAME(unaligned_read_write, write, size)

ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)

EDO__RACE_ENTRY(void, __tsan_read_range, const void *at, size_t size) {
    if (size > 0) on_access(at, size, EDO__READ, __builtin_return_address(0));
}

EDO__RACE_ENTRY(void, __tsan_write_range, const void *at, size_t size) {
    if (size > 0) on_access(at, size, EDO__WRITE, __builtin_return_address(0));
}

EDO__RACE_ENTRY(void, __tsan_vptr_read, void *const *at) {
    on_access((const void *)at, sizeof *at, EDO__READ, __builtin_return_address(0));
}

/* A destructor begins by storing the pointer that is there already, perhaps before it joins the
 * tasks that use the object. */
EDO__RACE_ENTRY(void, __tsan_vptr_update, void *const *at, const void *table) {
    if (*at != table)
        on_access((const void *)at, sizeof *at, EDO__WRITE, __builtin_return_address(0));
}

/* ---- Accesses that a function makes for its caller ---- */

/* The stack pointer also recognises the cold part of a function, which has its own unwind entry. */
uint32_t edo__race_site_of_call(struct edo__race_task *task, struct edo__caller caller,
                                const char *what, size_t size) {
    if (task->depth == 0) return 0;
    uint32_t site = edo__race_site_of(task, caller.pc, what, size);
    bool is_direct = caller.stack == task->frames[task->depth - 1].bottom;
    return is_direct || edo__race_site_is_instrumented(task, site) ? site : 0;
}

void edo__race_touch(const void *address, size_t size, unsigned kind, const char *call,
                     struct edo__caller caller) {
    struct edo__race_task *task = edo__race_self();
    if (!task || task->ignoring || size == 0 || !address ||
        edo__is_private(task, (uintptr_t)address) || edo__is_constant((uintptr_t)address))
        return;
    if (size <= EDO__WORD && edo__shadow_has(task, (uintptr_t)address, size, kind)) return;
    uint32_t site = edo__race_site_of_call(task, caller, call, size);
    EDO__COUNT_WORK(BYTE_SHADOWED, site ? size : 0);
    if (site) edo__shadow_access(task, (uintptr_t)address, size, kind, site);
}

/* ---- Functions ---- */

static const void *word_at(uintptr_t address) {
    return *(const void *const *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* For the first frame inside the shared ones. What lies between it and the next, such as an array
 * of variable length, may be shared too. */
EDO__INLINE void begin_private(struct edo__race_task *task, const void *caller, uintptr_t bottom) {
    uintptr_t top = task->depth > 0 ? task->frames[task->depth - 1].bottom : bottom;
    if (bottom < task->stack_bottom || top > task->stack_top) return; /* a coroutine's */
    task->private_size =
        (word_at(top - sizeof caller) == caller ? top : bottom) - task->stack_bottom;
}

EDO__INLINE void push(struct edo__race_task *task, const void *caller,
                      struct edo__caller function) {
    if (task->depth == task->shared_depth) begin_private(task, caller, function.stack);
    task->frames[task->depth++] =
        (struct edo__race_frame){caller, function.pc, function.stack, task->path};
    task->path = edo__extend_path(task->path, (uintptr_t)caller);
}

EDO__INLINE void pop(struct edo__race_task *task) {
    task->path = task->frames[--task->depth].path;
    if (task->depth <= task->shared_depth) edo__share_frames(task);
}

EDO__INLINE bool was_left_by_longjmp(const struct edo__race_task *task, uintptr_t stack) {
    return task->depth > 0 && task->frames[task->depth - 1].bottom <= stack;
}

EDO__OUTLINED void make_room_and_push(struct edo__race_task *task, const void *caller,
                                      struct edo__caller function) {
    while (was_left_by_longjmp(task, function.stack)) pop(task);
    if (task->depth == task->frame_capacity) {
        size_t size = task->frame_capacity * sizeof *task->frames;
        task->frame_capacity = EDO__MAX(2 * task->frame_capacity, 8);
        struct edo__race_frame *frames = edo__race_alloc(task->frame_capacity * sizeof *frames);
        if (size > 0) memcpy(frames, task->frames, size);
        edo__race_delete(task->frames, size);
        task->frames = frames;
    }
    push(task, caller, function);
}

EDO__RACE_ENTRY(void, __tsan_func_entry, const void *caller) {
    struct edo__race_task *task = edo__race_self();
    if (EDO__UNLIKELY(!task)) return;
    struct edo__caller function = EDO__CALLER;
    if (EDO__UNLIKELY(task->depth == task->frame_capacity ||
                      was_left_by_longjmp(task, function.stack)))
        make_room_and_push(task, caller, function);
    else
        push(task, caller, function);
}

/* Where the innermost frame ends. Frames that were not instrumented may lie between it and the
 * next, so this looks for its return address, above which it has no variable on x86-64. */
static uintptr_t top_of(const struct edo__race_task *task) {
    const struct edo__race_frame *frame = &task->frames[task->depth - 1];
    uintptr_t top = task->depth > 1 ? frame[-1].bottom : task->stack_top;
    if (frame->bottom < task->stack_bottom || top > task->stack_top) return frame->bottom;
    do top -= sizeof(void *);
    while (top > frame->bottom && word_at(top) != frame->caller);
    return top;
}

EDO__OUTLINED void end_shared_frame(struct edo__race_task *task) {
    const struct edo__race_frame *frame = &task->frames[task->depth - 1];
    uintptr_t top = top_of(task);
    if (task->ignoring) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        edo__race_fresh((const void *)frame->bottom, top - frame->bottom);
    else
        edo__shadow_renew(
            task, frame->bottom, top,
            edo__race_site_of(task, frame->entry, "returned from the function that has it", 0));
    pop(task);
}

/* A return writes the function's variables. */
EDO__RACE_ENTRY(void, __tsan_func_exit, void) {
    struct edo__race_task *task = edo__race_self();
    if (EDO__UNLIKELY(!task || task->depth == 0)) return;
    if (task->depth > task->shared_depth)
        pop(task);
    else
        end_shared_frame(task);
}
