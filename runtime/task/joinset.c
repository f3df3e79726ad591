/* JoinSet. A member is first in the list of running ones, and then, unless a waiter takes it at
 * once, in a pairing heap by id. It is allocated apart from its task, so that an unread result does
 * not keep the task's memory. */
#include "runtime/task/joinset.h"

#include "runtime/task/blocking.h"
#include "runtime/task/operation.h"
#include "runtime/util/alloc.h"
#include "runtime/util/pairing_heap.h"

struct edo__joinset_member {
    edo_joinset *set;
    union {
        struct { /* running; not linked once detached */
            struct edo__list link;
            edo_task *task;
        };
        struct edo__pairing_node by_id; /* finished */
    };
    int result;
};

struct edo_joinset {
    edo__refs refs;
    struct edo__lock lock;
    bool ending;        /* the last reference is gone, so new members are aborted */
    size_t memory_refs; /* one while refs > 0, and one for each task still running */
    size_t size;        /* members that are running, or whose result has not been taken */
    struct edo__list running, waiters;
    struct edo__pairing_node *finished;
    edo_runtime *runtime; /* where it was made; referenced, or NULL */
};

int edo_joinset_new(edo_joinset **out) {
    if (!out) return -EINVAL;
    edo_joinset *set = edo__alloc(sizeof *set);
    if (!set) return -ENOMEM;
    *set = (edo_joinset){.refs = 1, .memory_refs = 1};
    edo__list_init(&set->running);
    edo__list_init(&set->waiters);
    (void)edo_runtime_get(&set->runtime);
    *out = set;
    return 0;
}

static void unlock_and_unref_memory(edo_joinset *set) {
    assert(set->memory_refs > 0);
    bool was_last = --set->memory_refs == 0;
    edo__unlock_long(&set->lock);
    if (!was_last) return;
    assert(edo__list_empty(&set->running));
    assert(edo__list_empty(&set->waiters));
    edo_runtime_unref(set->runtime);
    edo__free(set);
}

size_t edo_joinset_size(const edo_joinset *set) {
    return set ? EDO__READ_LOCKED(set, size) : 0;
}

/* The finished member with the lowest id. */
static struct edo__joinset_member *take_lowest(struct edo__pairing_node **finished) {
    struct edo__pairing_node *lowest = *finished;
    edo__pairing_remove(finished, lowest);
    return EDO__CONTAINER(lowest, struct edo__joinset_member, by_id);
}

/* ---- Adding and removing members ---- */

static int spawn_member(edo_joinset *set, struct edo__spawn_request request) {
    if (!set) return -EINVAL;
    edo_runtime *runtime = edo__self()->runtime;
    request.member = edo__alloc(sizeof *request.member);
    if (!request.member) return -ENOMEM;
    request.member->set = set;
    int rc = edo__spawn(runtime->backend || !set->runtime ? runtime : set->runtime, &request);
    if (rc < 0) edo__free(request.member);
    return rc;
}

int edo_joinset_spawn(edo_joinset *set, edo_task **out, edo_fn fn, void *arg,
                      const edo_spawn_options *options) {
    return spawn_member(set, (struct edo__spawn_request){out, fn, arg, .options = options});
}

int edo_joinset_spawn_blocking(edo_joinset *set, edo_task **out, edo_fn fn, void *arg) {
    return spawn_member(set, (struct edo__spawn_request){out, fn, arg, .blocking = true});
}

void edo__joinset_add(edo_task *task) {
    struct edo__joinset_member *member = task->in_set;
    edo_joinset *set = member->set;
    member->task = task;
    edo__lock(&set->lock);
    set->memory_refs++;
    edo__list_push(&set->running, &member->link);
    set->size++;
    bool ending = set->ending;
    edo__unlock(&set->lock);
    if (ending) edo_abort(task);
}

static void decrement_size(edo_joinset *set, struct edo__list *woken) {
    assert(edo__lock_held(&set->lock));
    assert(set->size > 0);
    if (--set->size == 0) edo__claim_all_long(&set->lock, &set->waiters, -ECHILD, woken);
}

static void deliver(edo_joinset *set, const struct edo__joinset_member *member, edo_joined *out,
                    struct edo__list *woken) {
    if (out) *out = (edo_joined){.id = (uint64_t)member->by_id.key, .result = member->result};
    decrement_size(set, woken);
}

/* False if a waiter took the result at once, so that the set no longer needs the member. */
static bool record_finish(edo_joinset *set, const edo_task *task, struct edo__list *woken) {
    struct edo__joinset_member *member = task->in_set;
    assert(edo__task_finished(task));
    assert(!set->finished || edo__list_empty(&set->waiters));
    member->by_id.key = (int64_t)task->id;
    member->result = task->result;
    const struct edo__waiter *waiter = edo__claim_next(&set->waiters, 0, woken);
    if (waiter)
        deliver(set, member, edo__item_of(waiter), woken);
    else
        edo__pairing_add(&set->finished, &member->by_id, member->by_id.key);
    return !waiter;
}

void edo__joinset_remove(edo_task *task, bool ran, struct edo__list *woken) {
    struct edo__joinset_member *member = task->in_set;
    edo_joinset *set = member->set;
    edo__lock(&set->lock);
    assert(member->task == task);
    bool detached = !edo__list_linked(&member->link);
    if (!detached) edo__list_remove(&member->link);
    if (ran) edo__task_mark_finished(task);
    bool kept = ran && !detached && record_finish(set, task, woken);
    if (!ran && !detached) decrement_size(set, woken);
    unlock_and_unref_memory(set);
    if (ran && !kept) edo__free(member);
}

/* ---- Taking results ---- */

static bool next_is_ready(const struct edo__waiter *waiter) {
    const edo_joinset *set = waiter->object;
    return set->finished || set->size == 0;
}

static int attempt_next(struct edo__waiter *waiter, struct edo__list *woken) {
    edo_joinset *set = waiter->object;
    if (!set->finished) return set->size == 0 ? -ECHILD : -EAGAIN;
    edo__begin_long_hold(&set->lock); /* one removal can take O(n), and it frees */
    struct edo__joinset_member *lowest = take_lowest(&set->finished);
    deliver(set, lowest, waiter->item, woken);
    edo__free(lowest);
    return 0;
}

/* From the newest, which is the likeliest to be under way. A member that waits for its own set
 * counts on others to be added. */
static bool next_is_held_up(const struct edo__waiter *waiter, edo__blocker_test *test) {
    const struct edo__list *running = &((const edo_joinset *)waiter->object)->running;
    for (struct edo__list *link = running->prev; link != running; link = link->prev) {
        const edo_task *task = EDO__CONTAINER(link, struct edo__joinset_member, link)->task;
        if (task == waiter->task || !test(task->id, NULL)) return false;
    }
    return !edo__list_empty(running);
}

static struct edo__waiter next_waiter(edo_joinset *set, edo_joined *out) {
    static const struct edo__wait_ops ops = {"a member of a JoinSet", .attempt = attempt_next,
                                             .ready = next_is_ready, .long_hold = true,
                                             .is_held_up = next_is_held_up};
    return EDO__WAITER(&ops, set, waiters, .item = out);
}

int edo_joinset_next(edo_joinset *set, edo_joined *out) {
    return set ? EDO__PERFORM(next_waiter(set, out)) : -EINVAL;
}

int edo_joinset_try_next(edo_joinset *set, edo_joined *out) {
    return set ? EDO__TRY(next_waiter(set, out)) : -EINVAL;
}

edo_case edo_on_joined(edo_joinset *set, edo_joined *out) {
    return set ? edo__case(next_waiter(set, out)) : EDO__BAD_CASE;
}

/* ---- All members at once ---- */

/* Each abort may wake a worker and trace. */
static void abort_running(edo_joinset *set) {

    edo__begin_long_hold(&set->lock);
    EDO__LIST_EACH (link, &set->running)
        edo_abort(EDO__CONTAINER(link, struct edo__joinset_member, link)->task);
}

void edo_joinset_abort_all(edo_joinset *set) {
    if (!set) return;
    edo__lock(&set->lock);
    abort_running(set);
    edo__unlock_long(&set->lock);
}

void edo_joinset_detach_all(edo_joinset *set) {
    if (!set) return;
    edo__lock_long(&set->lock);
    while (edo__list_pop(&set->running)) {
    }
    struct edo__pairing_node *heap = set->finished;
    set->finished = NULL;
    set->size = 0;
    edo__unlock_and_wake(&set->lock, &set->waiters, -ECHILD);
    while (heap) edo__free(take_lowest(&heap));
}

static void joinset_end(edo_joinset *set) {
    struct edo__joinset_member *own = edo__effective_task(edo__self())->in_set;
    edo__lock(&set->lock);
    if (own && own->set == set && edo__list_linked(&own->link)) {
        edo__list_remove(&own->link);
        set->size--;
    }
    assert(!set->ending);
    set->ending = true;
    abort_running(set);
    edo__unlock_long(&set->lock);

    EDO_SHIELD();
    while (edo_joinset_next(set, NULL) == 0) {
    }
    edo__lock(&set->lock);
    unlock_and_unref_memory(set);
}

EDO__DEFINE_HANDLE(edo_joinset, joinset_end)

/* ---- For the simulator ---- */

edo_joinset *edo__joinset_of(const edo_task *task) {
    return task->in_set->set;
}

edo_task *edo__joinset_newest(const edo_joinset *set) {
    assert(!edo__list_empty(&set->running));
    return EDO__CONTAINER(set->running.prev, struct edo__joinset_member, link)->task;
}

void edo__joinset_each_running(const edo_joinset *set, void (*visit)(const edo_task *task)) {
    EDO__LIST_EACH (link, &set->running)
        visit(EDO__CONTAINER(link, struct edo__joinset_member, link)->task);
}

const struct edo__list *edo__joinset_waiters(const edo_joinset *set) {
    return &set->waiters;
}

bool edo__joinset_has_one_ref(const edo_joinset *set) {
    return set->refs == 1;
}
