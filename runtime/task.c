/* Spawns tasks, takes them through their life, and joins them. */
#include "runtime/task.h"

#include "runtime/alloc.h"
#include "runtime/trace.h"
#include "runtime/wait.h"

#include <string.h>

static edo_task *task_new(edo_runtime *runtime, const edo_spawn_options *options,
                          size_t name_length) {
    edo_task *task = edo__alloc(sizeof *task + name_length + 1);
    if (!task) return NULL;
    /* Copying a template is several times faster than the `rep stos` that an initialiser gets. */
    static const edo_task blank = {.deadline = EDO_FOREVER, .refs = 1};
    memcpy(task, &blank, sizeof *task);
    task->runtime = runtime;
    task->migratable = options->migratable;
    task->stack_class = options->stack_size ? edo__stack_class_of(options->stack_size)
                                            : runtime->stacks.usual_class;
    edo__list_init(&task->joiners);
    if (name_length) memcpy(task->name, options->name, name_length);
    task->name[name_length] = '\0';
    return task;
}

static int task_start(edo_runtime *runtime, edo_task *task) {
    struct edo__lane *lane = edo__lane && edo__lane->runtime == runtime ? edo__lane : NULL;
    int rc = edo__stack_reserve(&runtime->stacks, lane ? &lane->stacks : NULL, task->stack_class);
    if (rc < 0) return rc;
    rc = edo__runtime_enrol(runtime, task, lane ? lane : runtime->lanes);
    if (rc == 0) {
        char label[EDO__TASK_LABEL_SIZE];
        EDO__TRACE(runtime, EDO__DEBUG, "spawns %s", edo__task_label(task, label));
        rc = EDO__CALL(runtime->providers.task, start, task);
        if (EDO__LIKELY(rc >= 0)) return 0;
        edo__runtime_retire(runtime, task);
    }
    edo__stack_unreserve(&runtime->stacks, task->stack_class);
    return rc;
}

int edo__spawn(edo_runtime *runtime, edo_task **out, edo_fn fn, void *arg,
               const edo_spawn_options *options) {
    static const edo_spawn_options defaults;
    if (!options) options = &defaults;
    size_t name_length = options->name ? strnlen(options->name, EDO_MAX_NAME + 1) : 0;
    if (!fn || name_length > EDO_MAX_NAME || options->stack_size > EDO_MAX_STACK_SIZE ||
        !EDO__RESERVED_IS_ZERO(options))
        return -EINVAL;
    if (!runtime->backend) return -EPERM;

    edo_task *task = task_new(runtime, options, name_length);
    if (!task) return -ENOMEM;
    task->fn = fn;
    task->arg = arg;
    if (out) atomic_init(&task->refs, 2);
    int rc = task_start(runtime, task);
    if (rc < 0) {
        edo__free(task);
        return rc;
    }
    if (out) *out = task;
    return 0;
}

int edo_spawn(edo_task **out, edo_fn fn, void *arg, const edo_spawn_options *options) {
    return edo__spawn(edo__self()->runtime, out, fn, arg, options);
}

void edo__task_launch(edo_task *task, struct edo__fiber *from, edo__fiber_body body) {
    task->fiber.stack =
        edo__stack_bind(&task->runtime->stacks, &edo__lane->stacks, task->stack_class);
    task->fiber.stack->owner = task;
    edo__current = task;
    edo__fiber_start(from, &task->fiber, body, task);
}

void edo__task_run(edo_task *task) {
    task->result = task->fn(task->arg);
    EDO__TRACE(task->runtime, EDO__DEBUG, "returns %d", task->result);
}

void edo__task_finish(edo_task *task) {
    edo_runtime *runtime = task->runtime;
    edo__fiber_end(&task->fiber);
    edo__stack_release(&runtime->stacks, &edo__lane->stacks, task->fiber.stack, task->stack_class);

    EDO__WOKEN(woken);
    edo__lock(&task->lock);
    /* Release: publishes the result and all that the task wrote. Pairs with edo_task_finished(). */
    atomic_store_explicit(&task->finished, true, memory_order_release);
    edo__claim_all(&task->joiners, 0, &woken);
    edo__unlock(&task->lock);
    edo__wake_all(&woken);

    edo__runtime_retire(runtime, task);
    edo_task_unref(task);
}

static int await_finish(edo_task *self, edo_task *task) {
    edo__lock(&task->lock);
    if (edo_task_finished(task)) {
        edo__unlock(&task->lock);
        return 0;
    }
    struct edo__waiter waiter = {.lock = &task->lock};
    return edo__wait_in(self, &task->joiners, &waiter, "the end of", &task->id);
}

int edo_join(edo_task *task, int *result) {
    if (!task) return -EINVAL;
    edo_task *self = edo__self();
    if (task == self) return -EDEADLK;
    int rc = edo__enter(self);
    if (rc == 0 && !edo_task_finished(task)) rc = await_finish(self, task);
    if (rc == 0 && result) *result = task->result;
    return rc;
}

int edo_abort_and_join(edo_task *task) {
    if (task == edo__self()) return -EDEADLK;
    edo_abort(task);
    EDO_SHIELD();
    int result = 0;
    int rc = edo_join(task, &result);
    return rc < 0 ? rc : result;
}

bool edo_task_finished(const edo_task *task) {
    return task && atomic_load_explicit(&task->finished, memory_order_acquire);
}

uint64_t edo_task_id(const edo_task *task) {
    return task ? task->id : 0;
}

edo_task *edo_task_ref(edo_task *task) {
    if (task) edo__ref(&task->refs);
    return task;
}

void edo_task_unref(edo_task *task) {
    if (task && edo__unref(&task->refs)) edo__free(task);
}

const char *edo__task_label(const edo_task *task, char buffer[EDO__TASK_LABEL_SIZE]) {
    char *end = edo__put_number(stpcpy(buffer, "task "), task->id);
    if (task->id != 0 && task->name[0]) stpcpy(stpcpy(stpcpy(end, " \""), task->name), "\"");
    return buffer;
}
