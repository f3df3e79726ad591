/* Spawns tasks and takes them through their life. */
#include "runtime/task/task.h"

#include "runtime/task/blocking.h"
#include "runtime/task/dormancy.h"
#include "runtime/task/joinset.h"
#include "runtime/task/local.h"
#include "runtime/task/operation.h"
#include "runtime/task/placement.h"
#include "runtime/task/trace.h"
#include "runtime/task/wait.h"
#include "runtime/util/alloc.h"
#include "runtime/util/peek.h"

#include <string.h>

EDO__INLINE edo_task *task_new(edo_runtime *runtime, const struct edo__spawn_request *request,
                               const edo_spawn_options *options, size_t name_length) {
    enum { ALIGNMENT = _Alignof(max_align_t) };
    size_t arg_room = options->arg_size ? options->arg_size + ALIGNMENT : 0;
    edo_task *task = edo__alloc(sizeof *task + name_length + 1 + arg_room);
    if (!task) return NULL;
    /* Copying a template is several times faster than the `rep stos` that an initialiser gets. */
    static const edo_task blank = {.deadline = EDO_FOREVER, .refs = 1};
    memcpy(task, &blank, sizeof *task);
    task->runtime = runtime;
    task->fn = request->fn;
    task->arg = request->arg;
    task->in_set = request->member;
    task->blocking = task->job = request->blocking;
    task->migratable =
        options->migratable || (runtime->migratable && !options->worker && !request->blocking);
    task->high_priority = options->high_priority;
    task->inline_files = options->inline_files;
    task->on_thread = task->blocking && !runtime->simulator;
    size_t stack_size = options->stack_size;
    if (task->blocking) stack_size = task->on_thread ? 0 : runtime->simulator->job_stack_size;
    task->stack_class = stack_size ? edo__stack_class_of(stack_size) : runtime->stacks.spawn_class;
    edo__list_init(&task->joiners);
    if (name_length) memcpy(task->name, options->name, name_length);
    task->name[name_length] = '\0';
    if (arg_room) {
        char *copy = task->name + name_length + 1;
        task->arg = memcpy(copy + -(uintptr_t)copy % ALIGNMENT, request->arg, options->arg_size);
    }
    return task;
}

__attribute__((cold, noinline)) static void trace_spawn(const edo_task *task) {
    char label[EDO__TASK_LABEL_SIZE];
    edo__trace(task->runtime, EDO__DEBUG, "spawns %s", edo__task_label(task, label));
}

EDO__INLINE int provider_start(edo_runtime *runtime, edo_task *task) {
    if (EDO__TRACING(runtime, EDO__DEBUG)) trace_spawn(task);
    if (task->in_set) edo__joinset_add(task);
    int rc = EDO__CALL(runtime->providers.task, start, task);
    if (EDO__LIKELY(rc >= 0)) return 0;

    EDO__WOKEN(woken);
    if (task->in_set) edo__joinset_remove(task, false, &woken);
    edo__wake_all(&woken);
    if (!task->on_thread) edo__stack_unreserve(&runtime->stacks, task->stack_class);
    return rc;
}

/* Adding the task to the run comes first: that keeps the run from ending and freeing its stacks. */
EDO__INLINE int task_start(edo_runtime *runtime, edo_task *task) {
    struct edo__shard *shard = edo__shard && edo__shard->runtime == runtime ? edo__shard : NULL;
    int rc = edo__runtime_add_task(runtime, task, shard ? shard : runtime->shards);
    if (rc < 0) return rc;
    if (!task->on_thread)
        rc = edo__stack_reserve(&runtime->stacks, shard ? &shard->stacks : NULL, task->stack_class);
    if (rc == 0) rc = provider_start(runtime, task);
    if (rc < 0) edo__runtime_remove_task(runtime, task);
    return rc;
}

static bool options_valid(const edo_spawn_options *options, const void *arg, size_t *name_length) {
    if (options->name) *name_length = strnlen(options->name, EDO_MAX_NAME + 1);
    return *name_length <= EDO_MAX_NAME && options->stack_size <= EDO_MAX_STACK_SIZE &&
           options->arg_size <= (arg ? EDO_MAX_ARG_SIZE : 0) && EDO__RESERVED_IS_ZERO(options);
}

EDO__INLINE int spawn(edo_runtime *runtime, const struct edo__spawn_request *request) {
    static const edo_spawn_options defaults;
    const edo_spawn_options *options = request->options ? request->options : &defaults;
    size_t name_length = 0;
    if (!runtime || !request->fn ||
        (request->options && !options_valid(options, request->arg, &name_length)))
        return -EINVAL;
    if (!runtime->backend) return -EPERM;
    int asked_worker = options->worker ? edo__asked_worker(runtime, options->worker) : 0;
    if (asked_worker < 0) return asked_worker;

    edo_task *task = task_new(runtime, request, options, name_length);
    if (!task) return -ENOMEM;
    task->asked_worker = (uint16_t)asked_worker;
    if (request->out) atomic_init(&task->refs, 2);
    int rc = task_start(runtime, task);
    if (rc < 0) { /* a dump may have taken a reference */
        if (request->out) edo_task_unref(task);
        edo_task_unref(task);
        return rc;
    }
    if (request->out) *request->out = task;
    return 0;
}

int edo__spawn(edo_runtime *runtime, const struct edo__spawn_request *request) {
    return spawn(runtime, request);
}

int edo_runtime_spawn(edo_runtime *runtime, edo_task **out, edo_fn fn, void *arg,
                      const edo_spawn_options *options) {
    return edo__spawn(runtime, &(struct edo__spawn_request){out, fn, arg, .options = options});
}

int edo_spawn(edo_task **out, edo_fn fn, void *arg, const edo_spawn_options *options) {
    edo_runtime *runtime = edo__self()->runtime;
    if (options) return edo_runtime_spawn(runtime, out, fn, arg, options);
    return spawn(runtime, &(struct edo__spawn_request){.out = out, .fn = fn, .arg = arg});
}

void edo__task_launch(edo_task *task, struct edo__fiber *from, edo__fiber_body body) {
    assert(!edo__task_started(task));
    assert(!task->on_thread);
    assert(edo__shard->runtime == task->runtime);
    task->fiber.stack =
        edo__stack_bind(&task->runtime->stacks, &edo__shard->stacks, task->stack_class);
    assert(!task->fiber.stack->owner);
    task->fiber.stack->owner = task;
    edo__current = task;
    edo__fiber_start(from, &task->fiber, body, task);
}

bool edo__task_peek_stack(const edo_task *task, struct edo__stack *out) {
    /* The description may be another task's by now, so only its address is used. */
    struct edo__stack *description = edo__peek_pointer((const void *)&task->fiber.stack);
    if (!description) return false;
    size_t size = edo__stack_size(task->runtime->stacks.page_size, task->stack_class);
    *out = (struct edo__stack){.bottom = (char *)(description + 1) - size, .size = size};
    return true;
}

void edo__task_run(edo_task *task, void (*epilogue)(edo_task *task)) {
    assert(task == edo__self());
    assert(!edo__task_finished(task));
    task->result = task->fn(task->arg);
    if (!edo__is_dormant(task)) {
        if (EDO__UNLIKELY(task->locals)) edo__locals_destroy(task);
        EDO__TRACE(task->runtime, EDO__DEBUG, "returns %d", task->result);
    }
    if (epilogue) epilogue(task);
}

static void release_stack(edo_task *task) {
    struct edo__stacks *stacks = &task->runtime->stacks;
    if (EDO__LIKELY(edo__task_started(task))) {
        assert(task->fiber.stack->owner == task);
        edo__fiber_end(&task->fiber);
        if (EDO__UNLIKELY(task->runtime->insight.stack_marks)) edo__mark_finished_stack(task);
        edo__stack_release(stacks, &edo__shard->stacks, task->fiber.stack, task->stack_class);
    } else if (!task->on_thread) {
        if (task->runtime->insight.stack_marks) edo__mark_finished_stack(task);
        if (!edo__is_dormant(task)) edo__stack_unreserve(stacks, task->stack_class);
    }
}

/* With the task's lock held, which this releases along with a reference. */
EDO__INLINE void unlock_and_unref(edo_task *task) {
    uint32_t refs = atomic_load_explicit(&task->refs, memory_order_relaxed);
    assert(refs > 0);
    atomic_store_explicit(&task->refs, refs - 1, memory_order_release); /* for edo_task_unref() */
    edo__unlock_long(&task->lock);
    if (refs == 1) edo__free(task);
}

EDO__OUTLINED void unref_and_wake_joiners(edo_task *task) {
    EDO__WOKEN(woken);
    edo__claim_all_long(&task->lock, &task->joiners, 0, &woken);
    unlock_and_unref(task);
    edo__wake_all(&woken);
}

/* For a JoinSet's member, which the set marks finished, and for the root. Each must have woken its
 * joiners before it leaves the run. The task's lock is not held at first, since taking the set's
 * may sleep through a long hold. */
EDO__OUTLINED void finish_before_leaving(edo_task *task) {
    EDO__WOKEN(woken);
    bool is_member = task->in_set;
    if (is_member) edo__joinset_remove(task, true, &woken);
    edo__lock(&task->lock);
    if (!is_member) edo__task_mark_finished(task);
    edo__claim_all_long(&task->lock, &task->joiners, 0, &woken);
    edo__unlock_long(&task->lock);
    edo__wake_all(&woken);
    edo__runtime_remove_task(task->runtime, task);
    edo_task_unref(task);
}

void edo__task_finish(edo_task *task) {
    if (edo__is_dormant(task) && !task->killed) {
        edo__dormancy_take_stack(task);
        return;
    }
    assert(!edo__task_finished(task));
    assert(!edo__is_waiting(task));
    assert(!task->wait);
    assert(edo__spin_locks_held() == 0);
    release_stack(task);
    if (task->in_set || task->id == EDO__ROOT_ID) {
        finish_before_leaving(task);
        return;
    }
    edo__runtime_remove_task(task->runtime, task);
    edo__lock(&task->lock);
    edo__task_mark_finished(task);
    if (edo__list_empty(&task->joiners))
        unlock_and_unref(task);
    else
        unref_and_wake_joiners(task);
}

bool edo_task_finished(const edo_task *task) {
    return task && edo__task_finished(task);
}

edo_task *edo_task_current(void) {
    edo_task *self = edo__self();
    return self->id ? edo__effective_task(self) : NULL;
}

uint64_t edo_task_id(const edo_task *task) {
    return task ? task->id : 0;
}

const char *edo_task_name(const edo_task *task) {
    return task ? task->name : "";
}

edo_task *edo_task_ref(edo_task *task) {
    if (!task) return NULL;
    edo__lock(&task->lock);
    uint32_t refs = atomic_load_explicit(&task->refs, memory_order_relaxed);
    assert(refs > 0);
    atomic_store_explicit(&task->refs, refs + 1, memory_order_relaxed);
    edo__unlock(&task->lock);
    return task;
}

/* A sole holder needs no lock, once the one before it has unlocked. Acquire: both loads pair with
 * unlock_and_unref(). */
void edo_task_unref(edo_task *task) {
    if (!task) return;
    if (atomic_load_explicit(&task->refs, memory_order_acquire) == 1 &&
        !atomic_load_explicit(&task->lock.held, memory_order_acquire)) {
        edo__free(task);
        return;
    }
    edo__lock(&task->lock);
    unlock_and_unref(task);
}

const char *edo__task_label(const edo_task *task, char buffer[EDO__TASK_LABEL_SIZE]) {
    char *end = edo__put_number(stpcpy(buffer, "task "), task->id);
    if (task->id != 0 && task->name[0]) stpcpy(stpcpy(stpcpy(end, " \""), task->name), "\"");
    return buffer;
}
