/* Starts, ends and joins simulated threads. */
#include "runtime/sim/posix/threads.h"

#include "runtime/sim/core/blocking.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/leaks.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/worker_locals.h"
#include "runtime/sim/posix/exit.h"
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/libc.h"
#include "runtime/sim/posix/locks.h"
#include "runtime/sim/posix/process.h"
#include "runtime/sim/posix/recursive_lock.h"
#include "runtime/sim/posix/subsystem.h"
#include "runtime/sim/posix/tls_thread.h"
#include "runtime/util/sanitizers.h"

/* A simulated call takes more stack than a system call does. */
#define MIN_STACK ((size_t)256 << 10)

/* It lasts until it has both ended and been joined or detached, and so does its pthread_t. */
struct edo__thread {
    struct edo__sim_thread base;
    struct edo__list link; /* in its node's list */
    struct edo__tls_thread tls_thread;
    struct edo__thread_params params;
    edo_node *node;
    edo_task *task;
    int number;
    bool ended, detached, awaited;
    void *result;
    stack_t signal_stack;
    struct edo__thread_settings settings;
    struct edo__exit_record *destructors; /* of C++'s thread_local objects */
    struct edo__list joiners;
};

static struct edo__thread *thread_at(struct edo__list *link) {
    return EDO__CONTAINER(link, struct edo__thread, link);
}

static struct edo__thread *thread_of(struct edo__sim_thread *base) {
    return base ? EDO__CONTAINER(base, struct edo__thread, base) : NULL;
}

static struct edo__thread *calling_thread(void) {
    return edo__world.sim_task ? thread_of(edo__world.sim_task->thread) : NULL;
}

static struct edo__thread *find(pthread_t id) {
    EDO__LIST_EACH (link, &edo__node_posix(edo__world.node)->threads.all) {
        if (pthread_equal(thread_at(link)->tls_thread.id, id)) return thread_at(link);
    }
    return NULL;
}

static void discard(struct edo__thread *thread) {
    if (!thread->ended) edo__leaks_ignore(thread->params.arg); /* no stack may have it yet */
    edo__list_remove(&thread->link);
    assert(edo__list_empty(&thread->joiners));
    edo__exit_handlers_drop(&thread->destructors);
    edo__tls_thread_stop(&thread->tls_thread);
    edo_task_unref(thread->task);
    edo__sim_free(thread);
}

/* ---- Thread-locals ---- */

struct main_thread {
    struct edo__sim_thread base;
    struct edo__tls_thread tls_thread;
    const struct edo__tls_image *image;
};

static struct main_thread *main_thread_of(struct edo__sim_thread *base) {
    return base ? EDO__CONTAINER(base, struct main_thread, base) : NULL;
}

static void borrow_thread_locals(struct edo__tls_thread *tls_thread, const edo_node *node) {
    const struct main_thread *first = main_thread_of(node->main_thread);
    int error = edo__tls_thread_start(tls_thread, first ? first->image : NULL);
    if (error) /* or the host's load would decide the run */
        EDO__FAIL(EDO_SIM_LIMIT, "the host has no room for another thread: %s",
                  EDO__RESULT(-error));
}

static void take_main_step(struct edo__sim_thread *base, void (*fn)(void *arg), void *arg) {
    edo__tls_thread_run(&main_thread_of(base)->tls_thread, fn, arg);
}

void edo__threads_begin_main(edo_node *node, const struct edo__tls_image *image) {
    assert(!node->main_thread);
    struct main_thread *first = edo__sim_new(sizeof *first);
    first->base.step = take_main_step;
    first->image = image;
    node->main_thread = &first->base;
    borrow_thread_locals(&first->tls_thread, node);
}

void edo__threads_extend_tls(const edo_node *node, size_t from) {
    const struct main_thread *first = main_thread_of(node->main_thread);
    edo__tls_thread_fill(&first->tls_thread, first->image, from);
    EDO__LIST_EACH (link, &edo__node_posix(node)->threads.all)
        edo__tls_thread_fill(&thread_at(link)->tls_thread, first->image, from);
}

static bool are_allowed(void) {
    return edo__world.plan->threads || edo__world.node->main_thread;
}

/* ---- A thread's life ---- */

/* pthread_exit unwinds to the innermost of these buffers, as pthread_cleanup_push makes them. */
static void call_routine(struct edo__thread *thread) {
    __pthread_unwind_buf_t bottom;
    if (!__sigsetjmp_cancel(bottom.__cancel_jmp_buf, 0)) {
        __pthread_register_cancel(&bottom);
        const struct edo__thread_params *params = &thread->params;
        edo__preemption_starts(params->routine ? (const void *)params->routine
                                               : (const void *)params->c11_routine);
        if (params->routine)
            thread->result = params->routine(params->arg);
        else /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            thread->result = (void *)(intptr_t)params->c11_routine(params->arg);
    }
    __pthread_unregister_cancel(&bottom);
}

static int thread_main(void *arg) {
    struct edo__thread *thread = arg;
    EDO_SHIELD();
    errno = 0;
    assert(pthread_equal(pthread_self(), thread->tls_thread.id)); /* its thread pointer is loaded */
    call_routine(thread);
    edo__exit_handlers_run(&thread->destructors, 0);
    edo__keys_destroy_values(&thread->tls_thread.own_keys);
    EDO__RACE_CHECK(release,
                    &edo__node_posix(thread->node)->threads); /* for pthread_exit in main */
    return 0;
}

static int spawn(struct edo__thread *thread) {
    /* The task keeps its name in as much room as this one takes. */
    static const char name[EDO__THREAD_NAME_SIZE] = "unnamed pthread";
    size_t size = thread->params.stack_size;
    if (size == 0) size = edo__world.runtime->simulator->job_stack_size;
    edo_spawn_options options = {.name = name, .stack_size = EDO__MAX(size, MIN_STACK)};
    borrow_thread_locals(&thread->tls_thread, thread->node);
    if (edo__spawn_on_worker(&thread->node->workers.pool, &thread->task, thread_main, thread,
                             &options) == 0)
        return 0;
    edo__tls_thread_stop(&thread->tls_thread);
    return EAGAIN;
}

static void take_step(struct edo__sim_thread *base, void (*fn)(void *arg), void *arg) {
    edo__tls_thread_run(&thread_of(base)->tls_thread, fn, arg);
}

static void mark_ended(struct edo__sim_thread *base) {
    struct edo__thread *thread = thread_of(base);
    EDO__WOKEN(woken);
    assert(!thread->ended);
    assert(edo__node_posix(thread->node)->threads.running > 0);
    thread->ended = true;
    edo__node_posix(thread->node)->threads.running--;
    edo__claim_all(&thread->joiners, 0, &woken);
    edo__wake_all(&woken);
    if (thread->detached) discard(thread);
}

static int create(pthread_t *out, const struct edo__thread_params *params) {
    if (!are_allowed())
        EDO__FAIL(EDO_SIM_ESCAPE,
                  "%s would leave the simulation: use edo_spawn or edo_spawn_blocking, or set the "
                  "option `threads` (--threads, EDO_THREADS=1) to simulate the thread",
                  params->call);
    /* TSan's state for the run's thread cannot follow a change of thread pointer. */
    if (__tsan_get_current_fiber)
        EDO__FAIL(EDO_SIM_ESCAPE,
                  "%s cannot be simulated under ThreadSanitizer: use that on the "
                  "real backend",
                  params->call);
    const struct edo__sim_task *parent = edo__sim_task_of(edo__caller());
    edo_node *node = parent->node;
    if (edo__runs_out(node, EDO__TASKS)) return EAGAIN;
    struct edo__thread *thread = edo__sim_new(sizeof *thread);
    *thread = (struct edo__thread){.params = *params, .node = node, .detached = params->detached};
    thread->settings = *edo__sim_machine_hooks.thread(edo__thread_number());
    if (params->affinity) thread->settings.affinity = *params->affinity;
    if (params->priority) {
        thread->settings.policy = params->policy;
        thread->settings.priority = params->priority->sched_priority;
    }
    edo__list_init(&thread->joiners);
    int error = spawn(thread);
    if (error) {
        edo__sim_free(thread);
        return error;
    }
    struct edo__sim_task *sim_task = edo__sim_task_of(thread->task);
    thread->base = (struct edo__sim_thread){take_step, mark_ended};
    sim_task->thread = &thread->base;
    if (params->blocked) sim_task->signals.blocked = params->blocked->__val[0];
    thread->task->blocking = true;
    node->threads++;
    thread->number = ++edo__node_posix(node)->threads.started;
    edo__node_posix(node)->threads.running++;
    edo__list_push(&edo__node_posix(node)->threads.all, &thread->link);
    *out = thread->tls_thread.id;
    if (params->blocked) edo__signals_route(node);
    return 0;
}

void edo__threads_end(edo_node *node) {
    while (!edo__list_empty(&edo__node_posix(node)->threads.all))
        discard(thread_at(edo__node_posix(node)->threads.all.next));
    edo__node_posix(node)->threads.running = edo__node_posix(node)->threads.started = 0;
    struct main_thread *first = main_thread_of(EDO_STEAL(node->main_thread));
    if (first) edo__tls_thread_stop(&first->tls_thread);
    edo__sim_free(first);
}

/* ---- Joining ---- */

static struct edo__thread *find_or_fail(pthread_t id, const char *action) {
    struct edo__thread *thread = find(id);
    if (!thread)
        EDO__FAIL(EDO_SIM_ESCAPE,
                  "the thread to %s is gone, or was not started by this boot of this node", action);
    return thread;
}

static uint64_t joined_id(const struct edo__waiter *waiter) {
    return ((const struct edo__thread *)waiter->object)->task->id;
}

static edo_instant deadline_of(const struct edo__waiter *waiter) {
    return (edo_instant)waiter->amount;
}

/* It uses the node's lock, since a detached thread is gone by the time that the waiter wakes. */
static void await_end(struct edo__thread *thread, int64_t deadline) {
    assert(!thread->ended);
    static const struct edo__wait_ops kind = {"the end of", joined_id, .due = deadline_of};
    edo__wait_as_libc((struct edo__waiter){.ops = &kind,
                                           .lock = &thread->node->lock,
                                           .list = &thread->joiners,
                                           .amount = (uint64_t)deadline,
                                           .object = thread});
}

static int join(const struct edo__sync_call *call, pthread_t id, void **result, int64_t deadline) {
    if (pthread_equal(id, pthread_self())) return EDEADLK;
    struct edo__thread *thread = find_or_fail(id, "join");
    if (thread->detached || thread->awaited) return EINVAL;
    if (!thread->ended && deadline == EDO__NO_WAIT) {
        edo__sim_lock_hooks.back_off(call);
        return EBUSY;
    }
    EDO__BLOCKING_CALL(call->name, call->caller);
    thread->awaited = true;
    if (!thread->ended) await_end(thread, deadline);
    thread->awaited = false;
    if (!thread->ended) return ETIMEDOUT;
    EDO__RACE_CHECK(acquire, thread->task);
    if (result) *result = thread->result;
    discard(thread);
    return 0;
}

static int detach(pthread_t id) {
    if (!calling_thread() && pthread_equal(id, pthread_self())) return 0;
    struct edo__thread *thread = find_or_fail(id, "detach");
    if (thread->detached) return EINVAL;
    if (thread->awaited) return 0; /* as in glibc, the join goes ahead */
    thread->detached = true;
    if (thread->ended) discard(thread);
    return 0;
}

/* A process whose main thread leaves exits with 0 after its last thread. */
static void before_thread_exit(void *result, const void *caller) {
    const edo_node *node = edo__world.node;
    if (calling_thread()) {
        calling_thread()->result = result;
        return;
    }
    if (node->index == 0 || edo__caller()->id != node->main_id)
        EDO__FAIL(EDO_SIM_ESCAPE, "pthread_exit can end only a thread or a node's main: return "
                                  "from the task");
    edo__signal_mask_set(UINT64_MAX); /* it takes no more signals */
    EDO__BLOCKING_CALL("pthread_exit", caller);
    while (edo__node_posix(node)->threads.running > 0) {
        struct edo__list *link = edo__node_posix(node)->threads.all.next;
        while (thread_at(link)->ended) link = link->next;
        await_end(thread_at(link), EDO__NO_DEADLINE);
    }
    EDO__RACE_CHECK(acquire, &edo__node_posix(node)->threads);
    edo__exit(0, EDO__EXIT_ORDERLY);
}

/* ---- Queries ---- */

static bool get_info(pthread_t id, struct edo__thread_info *out) {
    const struct edo__thread *thread = find(id);
    /* A task gets its stack at its first step. */
    for (; out && thread && !edo__task_started(thread->task); thread = find(id))
        edo__sim_hooks.sleep(0);
    if (!thread || !out) return thread != NULL;
    const struct edo__stack *stack = thread->ended ? NULL : thread->task->fiber.stack;
    *out = (struct edo__thread_info){.stack = stack ? stack->bottom : NULL,
                                     .stack_size = stack ? stack->size : 0,
                                     .detached = thread->detached,
                                     .name = thread->task->name};
    return true;
}

static int number(void) {
    return calling_thread() ? calling_thread()->number : 0;
}

static int number_of(pthread_t id) {
    const struct edo__thread *thread = find(id);
    return thread ? thread->number : 0;
}

struct edo__thread_settings *edo__thread_settings_of(int wanted) {
    if (wanted == number()) return &calling_thread()->settings;
    EDO__LIST_EACH (link, &edo__node_posix(edo__world.node)->threads.all) {
        if (thread_at(link)->number == wanted) return &thread_at(link)->settings;
    }
    return NULL;
}

int64_t edo__thread_task_id(int wanted) {
    EDO__LIST_EACH (link, &edo__node_posix(edo__world.node)->threads.all) {
        const struct edo__thread *thread = thread_at(link);
        if (thread->number == wanted && !thread->ended) return (int64_t)thread->task->id;
    }
    return -1;
}

static stack_t *signal_stack(void) {
    return calling_thread() ? &calling_thread()->signal_stack : &edo__loaded_locals->signal_stack;
}

static bool at_thread_exit(struct edo__exit_handler handler) {
    struct edo__thread *thread = calling_thread();
    if (!thread && !edo__world.node->main_thread) return false;
    edo__exit_handlers_add(thread ? &thread->destructors : &edo__loaded_locals->destructors,
                           handler);
    return true;
}

static const void *boot(void) {
    return edo__world.node->index > 0 ? edo__world.node : NULL;
}

const struct edo__thread_hooks edo__sim_thread_hooks = {
    .create = create,
    .join = join,
    .detach = detach,
    .before_thread_exit = before_thread_exit,
    .get_info = get_info,
    .number = number,
    .number_of = number_of,
    .signal_stack = signal_stack,
    .at_thread_exit = at_thread_exit,
    .is_per_node = edo__is_per_node,
    .boot = boot,
    .at_exit = edo__at_exit,
    .at_quick_exit = edo__at_quick_exit,
    .exit = edo__exit,
};
