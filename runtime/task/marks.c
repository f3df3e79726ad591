/* Stack high-water marks.
 *
 * Painting a stack with a pattern would commit all of it. A run with marks instead keeps its idle
 * stacks as the kernel hands them out: absent, or zero. The deepest page that is present, and the
 * first word in it that is not zero, then show how much of its stack the task has used. */
#include "runtime/task/insight.h"
#include "runtime/task/trace.h"
#include "runtime/util/peek.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The offset of the lowest page that is in memory; 0 if the kernel does not say. */
static size_t lowest_present(const struct edo__stack *stack, size_t page_size) {
    unsigned char present[128];
    for (size_t offset = 0; offset < stack->size; offset += sizeof present * page_size) {
        size_t pages = EDO__MIN(sizeof present, (stack->size - offset) / page_size);
        if (mincore(stack->bottom + offset, pages * page_size, present) < 0) return 0;
        for (size_t i = 0; i < pages; i++) {
            if (present[i] & 1) return offset + i * page_size;
        }
    }
    return stack->size - page_size;
}

static size_t depth_of(struct edo__stacks *stacks, const struct edo__stack *stack) {
    size_t page = lowest_present(stack, stacks->page_size);
    /* A page that holds only zeros was still touched, unless it is there because memory is locked.
     * The top page is always there, and the description in it ends the search. */
    bool was_touched = page > 0 && !atomic_load_explicit(&stacks->locked, memory_order_relaxed);
    for (size_t offset = page; offset < stack->size; offset += sizeof(uintptr_t)) {
        if (was_touched && offset == page + stacks->page_size) break;
        if (edo__peek(stack->bottom + offset)) return stack->size - offset;
    }
    return stack->size - page;
}

static void wipe(struct edo__stacks *stacks, struct edo__stack *stack, size_t used) {
    assert(used <= stack->size);
    char *top_page = stack->bottom + stack->size - stacks->page_size;
    char *from = stack->bottom + stack->size - used;
    if (madvise(stack->bottom, (size_t)(top_page - stack->bottom), MADV_DONTNEED) == 0)
        from = EDO__MAX(from, top_page);
    else /* Relaxed: it is set before this stack is handed on, which is ordered. */
        atomic_store_explicit(&stacks->locked, true, memory_order_relaxed);
    memset(from, 0, (size_t)((char *)stack - from));
}

static void mark_init(edo_stack_mark *mark, const edo_task *task, size_t used) {
    *mark = (edo_stack_mark){
        .task_id = task->id,
        .used = used,
        .size = edo__stack_size((size_t)getpagesize(), task->stack_class),
    };
    stpcpy(mark->name, task->name);
}

/* Compares used / size by cross-multiplying. Each factor is at most 2^30. */
static void keep_fuller(edo_stack_mark *worst, const edo_stack_mark *mark) {
    if (!worst->task_id || mark->used * worst->size > worst->used * mark->size) *worst = *mark;
}

static void note_in_run(const edo_task *task, size_t used) {
    struct edo__insight *insight = &task->runtime->insight;
    edo_stack_mark mark;
    mark_init(&mark, task, used);
    edo__lock(&insight->lock);
    keep_fuller(&insight->worst, &mark);
    edo__unlock(&insight->lock);
}

void edo__mark_taken_stack(const edo_task *task, struct edo__stack *stack) {
    size_t used = depth_of(&task->runtime->stacks, stack);
    note_in_run(task, used);
    wipe(&task->runtime->stacks, stack, used);
}

void edo__mark_finished_stack(edo_task *task) {
    assert(task->runtime->insight.stack_marks);
    edo_runtime *runtime = task->runtime;
    size_t used = edo__task_started(task) ? depth_of(&runtime->stacks, task->fiber.stack) : 0;
    if (!task->job) note_in_run(task, used);
    /* From here on, nobody else measures this stack for the task. */
    edo__lock(&task->lock);
    assert(!task->stack_measured);
    task->stack_used = used;
    task->stack_measured = true;
    edo__unlock(&task->lock);
    if (used > 0) wipe(&runtime->stacks, task->fiber.stack, used);
}

int edo_task_stack_mark(edo_task *task, edo_stack_mark *out) {
    if (!task || !out) return -EINVAL;
    if (task->job) return -EOPNOTSUPP;
    /* The lock keeps the task from finishing. Once it has, its run may be gone. */
    edo__lock_long(&task->lock);
    bool known =
        task->stack_measured || (!edo_task_finished(task) && task->runtime->insight.stack_marks);
    struct edo__stack stack;
    size_t used = 0;
    if (task->stack_measured)
        used = task->stack_used;
    else if (known && edo__task_peek_stack(task, &stack))
        used = depth_of(&task->runtime->stacks, &stack);
    edo__unlock_long(&task->lock);
    if (!known) return -EOPNOTSUPP;
    mark_init(out, task, used);
    return 0;
}

int edo_runtime_stack_mark(edo_runtime *runtime, edo_stack_mark *out) {
    if (!runtime || !out) return -EINVAL;
    if (!runtime->insight.stack_marks) return -EOPNOTSUPP;
    struct edo__task_list live = {0};
    if (edo__inspect_begin(runtime) == 0) {
        int rc = edo__task_list_collect(runtime, NULL, NULL, &live);
        edo__inspect_end(runtime);
        if (rc < 0) return rc;
    }
    edo__lock(&runtime->insight.lock);
    *out = runtime->insight.worst;
    edo__unlock(&runtime->insight.lock);
    for (size_t i = 0; i < live.count; i++) {
        edo_stack_mark mark;
        if (edo_task_stack_mark(live.tasks[i], &mark) == 0) keep_fuller(out, &mark);
    }
    edo__task_list_free(&live);
    return 0;
}

void edo__log_worst_mark(edo_runtime *runtime) {
    const edo_stack_mark *worst = &runtime->insight.worst; /* no task is left to change it */
    char label[EDO__QUOTED_LABEL_SIZE];
    edo__log("the fullest stack had %zu of %zu bytes in use, in %s", worst->used, worst->size,
             edo__quoted_label(worst->task_id, worst->name, label));
}
