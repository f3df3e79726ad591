/* Keeps who holds each of libc's locks, and who waits at each address.
 *
 * None of it is written into the objects, so a crash can release a lock whose memory is gone. A
 * lock passes straight to its oldest waiter. As in Linux's futex.c, waiters are hashed by address
 * into buckets. The address never decides an order, so a seed replays wherever the objects lie. */
#include "runtime/sim/posix/locks.h"

#include "runtime/sim/core/blocking.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/worker_locals.h"
#include "runtime/sim/fault/buggify.h"
#include "runtime/sim/posix/blocked_nodes.h"
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/process.h"
#include "runtime/task/wait.h"

/* An object as one node sees it. */
struct key {
    const void *object;
    edo_node *node;
    const struct edo__worker_locals *locals; /* if the object is a thread-local of these */
};

/* One task's hold on a lock. A read-write lock may have several, all shared. */
struct ownership {
    struct edo__entry entry;
    struct edo__held_lock hold; /* in its node's list, or in the free list */
    struct key key;
    uint64_t task;
    const struct edo__sim_worker
        *worker; /* on which it was taken; NULL if that is no thread of its own */
    unsigned depth;
    bool shared;
    bool orders; /* its unlock is a release */
};

struct sleeper {
    struct edo__waiter waiter;
    struct key key;
    edo_instant deadline;
    const void *caller;
    enum edo__lock_mode mode;
    uint32_t bits; /* 0 if it waits for a lock */
};

static struct locks {
    struct edo__table ownerships;
    struct edo__list free_list;
    struct edo__lock lock;
    struct edo__list buckets[128];
} locks;

void edo__locks_begin(void) {
    locks = (struct locks){0};
    edo__list_init(&locks.free_list);
    for (size_t i = 0; i < EDO__COUNT(locks.buckets); i++) edo__list_init(&locks.buckets[i]);
}

static struct key key_for(const void *object) {
    return (struct key){edo__object_name(object), edo__world.node,
                        edo__is_worker_local(object) ? edo__loaded_locals : NULL};
}

/* A node-local variable has one address, and is another object in each node. So is a thread-local
 * on each worker. */
static bool is_same(struct key a, struct key b) {
    return a.object == b.object && a.locals == b.locals &&
           (a.node == b.node || !edo__domain_span(&a.node->domain, a.object));
}

static uint64_t hash_of(struct key key) {
    return edo__mix(0, (uintptr_t)key.object);
}

/* ---- Calls ---- */

static bool is_program(const void *caller) {
    return edo__is_program_code(caller) || edo__is_cxx_runtime(caller);
}

/* No switch comes in edo, or in a library such as OpenSSL or an allocator: a kill there would leave
 * the state that all nodes share half changed. */
static void begin_call(struct edo__sync_call *call) {
    struct edo__sim_task *sim_task = edo__world.sim_task;
    call->by_program = is_program(call->caller);
    call->has_points = call->by_program && sim_task && !sim_task->call;
    if (!call->has_points) return;
    sim_task->sync_call = (struct edo__program_call){.name = call->name, .caller = call->caller};
    edo__call_begins(&sim_task->sync_call);
}

static void end_call(struct edo__sync_call *call) {
    if (call->has_points) edo__call_ends(&edo__world.sim_task->sync_call);
}

/* Preemption points are not enough: a job has none, and the holder may be of another node. */
static void back_off(const struct edo__sync_call *call) {
    if (!call->by_program || !edo__world.sim_task || edo__world.sim_task->on_host) return;
    int saved_errno = errno;
    EDO__BLOCKING_CALL(call->name, call->caller);
    edo__clock_tick();
    edo__scheduler_maybe_yield();
    errno = saved_errno;
}

/* ---- Order ---- */

static void release(const void *object) {
    EDO__RACE_CHECK(release, object);
}

static void acquire(const void *object) {
    EDO__RACE_CHECK(acquire, object);
}

/* So that freeing or destroying a lock races with its use. */
static void note_use(const struct edo__sync_call *call, const void *object,
                     enum edo__lock_mode mode) {
    if (call->has_points) edo__world.sim_task->sync_call.lock = object;
    if (call->by_program && mode != EDO__LOCK_ONCE)
        EDO__RACE_CHECK(read, object, 1, call->name, call->caller);
}

/* ---- Waiting ---- */

static struct edo__list *bucket_of(struct key key) {
    return &locks.buckets[hash_of(key) % EDO__COUNT(locks.buckets)];
}

/* The first that waits on the key, from this link of its bucket on; or NULL. */
static struct sleeper *sleeper_from(struct edo__list *link, struct key key) {
    for (const struct edo__list *bucket = bucket_of(key); link != bucket; link = link->next) {
        struct sleeper *sleeper = EDO__CONTAINER(link, struct sleeper, waiter.link);
        if (is_same(sleeper->key, key)) return sleeper;
    }
    return NULL;
}

/* The body may claim the sleeper. */
#define EACH_SLEEPER(sleeper_name, key)                                                     \
    for (struct sleeper * (sleeper_name), *ahead = sleeper_from(bucket_of(key)->next, key); \
         ((sleeper_name) = ahead) && (ahead = sleeper_from(ahead->waiter.link.next, key), true);)

static const struct sleeper *sleeper_of(const struct edo__waiter *waiter) {
    return (const struct sleeper *)waiter;
}

static edo_instant deadline_of(const struct edo__waiter *waiter) {
    return sleeper_of(waiter)->deadline;
}

static int sleep_in_bucket(const struct edo__sync_call *call, const struct edo__wait_ops *ops,
                           struct sleeper *sleeper) {
    EDO__BLOCKING_CALL(call->name, call->caller);
    int saved_errno = errno;
    sleeper->waiter = (struct edo__waiter){
        .task = edo__caller(), .ops = ops, .lock = &locks.lock, .list = bucket_of(sleeper->key)};
    EDO_SHIELD();
    edo__lock(&locks.lock);
    int rc = edo__wait_queued(&sleeper->waiter);
    errno = saved_errno;
    return rc == 0 ? 0 : rc == -EINTR ? EINTR : ETIMEDOUT;
}

/* As with preemption, the waits of edo and of a library that all nodes share are left alone. */
static bool wakes_spuriously(const struct edo__sync_call *call, int64_t deadline) {
    return call->has_points && !edo__world.sim_task->on_host &&
           deadline > edo__node_now(edo__world.node) && edo__wakes_spuriously();
}

static int idle_in_bucket(const struct edo__sync_call *call, const struct edo__wait_ops *ops,
                          struct sleeper *sleeper) {
    if (edo__handler_is_due()) return EINTR;
    EDO__IDLE_IN_LIBC();
    EDO__WAKE_FOR_SIGNALS();
    return sleep_in_bucket(call, ops, sleeper);
}

static int wait_at(const struct edo__sync_call *call, const void *object,
                   enum edo__wait_object what, uint32_t bits, int64_t deadline) {
    static const struct edo__wait_ops ops[] = {
        [EDO__WAIT_CONDITION] = {"a pthread condition variable", .due = deadline_of},
        [EDO__WAIT_SEMAPHORE] = {"a POSIX semaphore", .due = deadline_of},
        [EDO__WAIT_BARRIER] = {"a pthread barrier", .due = deadline_of},
        [EDO__WAIT_FUTEX] = {"a futex", .due = deadline_of},
    };
    assert(bits != 0); /* which marks a sleeper that waits for a lock */
    if (what == EDO__WAIT_CONDITION && wakes_spuriously(call, deadline)) return 0;
    struct sleeper sleeper = {.key = key_for(object), .deadline = deadline, .bits = bits};
    if (what == EDO__WAIT_BARRIER || !call->has_points)
        return idle_in_bucket(call, &ops[what], &sleeper);
    edo__interruptible_begin(NULL);
    /* That costs a spurious wakeup, so only a signal for this very thread is worth it. */
    if (what == EDO__WAIT_CONDITION) edo__world.sim_task->signals.interruptible = EDO__BY_ITS_OWN;
    int error = idle_in_bucket(call, &ops[what], &sleeper);
    bool is_timed = error == EINTR && deadline != EDO__NO_DEADLINE && edo__handler_is_due();
    bool restarts = edo__interruptible_end(false) && !is_timed;
    if (error != EINTR) return error;
    return what == EDO__WAIT_CONDITION ? 0 : restarts ? ERESTART : EINTR;
}

static int wake_at(const void *object, uint32_t bits, int max_woken) {
    assert(max_woken > 0);
    EDO__WOKEN(woken);
    int count = 0;
    EACH_SLEEPER (sleeper, key_for(object)) {
        if (sleeper->bits & bits) count += edo__claim(&sleeper->waiter, 0, &woken);
        if (count == max_woken) break;
    }
    edo__wake_all(&woken);
    return count;
}

static unsigned count_waiting(const void *object) {
    unsigned count = 0;
    EACH_SLEEPER (sleeper, key_for(object)) count++;
    return count;
}

static int64_t to_monotonic(enum edo__hooked_clock clock, int64_t time) {
    if (clock != EDO__WALL || time == EDO__NO_DEADLINE) return time;
    return EDO__MAX(edo__add_saturating(time, -edo__world.node->clock.wall_offset), 0);
}

/* ---- Holding ---- */

/* The task's own hold on the lock, else that of the owner with the lowest id, else NULL. */
static struct ownership *find_owner(struct key key, uint64_t task) {
    struct ownership *found = NULL;
    EDO__TABLE_EACH (entry, &locks.ownerships, hash_of(key)) {
        struct ownership *ownership = EDO__CONTAINER(entry, struct ownership, entry);
        if (!is_same(ownership->key, key)) continue;
        /* Only readers own a lock together. */
        assert(!found || (found->shared && ownership->shared));
        if (ownership->task == task) return ownership;
        if (!found || ownership->task < found->task) found = ownership;
    }
    return found;
}

/* As in glibc, a reader does not wait for writers that are themselves waiting. */
static bool is_compatible(const struct ownership *owner, enum edo__lock_mode mode) {
    return !owner || (owner->shared && mode == EDO__LOCK_READ);
}

static void remove_owner(struct edo__held_lock *hold);

/* NULL for a job, a thread or a workload's task, with which no other task shares a thread. */
static const struct edo__sim_worker *worker_of(const edo_task *task) {
    const struct edo__sim_task *sim_task = task->in_domain ? edo__sim_task_of(task) : NULL;
    if (!sim_task || sim_task->node->is_workload) return NULL;
    return sim_task->worker == &sim_task->node->workers.pool ? NULL : sim_task->worker;
}

static void add_owner(struct key key, const edo_task *task, enum edo__lock_mode mode,
                      const void *caller) {
    assert(is_compatible(find_owner(key, task->id), mode));
    struct edo__list *reused = edo__list_pop(&locks.free_list);
    struct ownership *ownership = reused ? EDO__CONTAINER(reused, struct ownership, hold.link)
                                         : edo__sim_alloc(sizeof *ownership);
    ownership->hold.orphan = remove_owner;
    ownership->key = key;
    ownership->task = task->id;
    ownership->worker = worker_of(task);
    ownership->depth = 1;
    ownership->shared = mode == EDO__LOCK_READ;
    ownership->orders = false;
    if (task->in_domain)
        edo__held_lock_link(&ownership->hold, task, false);
    else
        edo__list_push(&key.node->domain.held_locks, &ownership->hold.link);
    ownership->hold.taken_at = caller;
    edo__table_add(&locks.ownerships, &ownership->entry, hash_of(key));
}

static void hand_off(struct key key) {
    EDO__WOKEN(woken);
    EACH_SLEEPER (sleeper, key) {
        const struct ownership *owner = find_owner(key, 0);
        if (owner && !owner->shared) break;
        if (is_compatible(owner, sleeper->mode) && edo__claim(&sleeper->waiter, 0, &woken))
            add_owner(sleeper->key, sleeper->waiter.task, sleeper->mode, sleeper->caller);
    }
    edo__wake_all(&woken);
}

static void remove_owner(struct edo__held_lock *hold) {
    struct ownership *ownership = EDO__CONTAINER(hold, struct ownership, hold);
    edo__held_lock_unlink(hold);
    edo__table_remove(&locks.ownerships, &ownership->entry);
    edo__list_push(&locks.free_list, &hold->link);
    if (!edo__list_empty(bucket_of(ownership->key))) hand_off(ownership->key);
}

static uint64_t holder(const struct edo__waiter *waiter) {
    const struct ownership *ownership = find_owner(sleeper_of(waiter)->key, 0);
    return ownership ? ownership->task : waiter->task->id;
}

static bool is_held_up(const struct edo__waiter *waiter, edo__blocker_test *test) {
    struct key key = sleeper_of(waiter)->key;
    EDO__TABLE_EACH (entry, &locks.ownerships, hash_of(key)) {
        const struct ownership *ownership = EDO__CONTAINER(entry, struct ownership, entry);
        if (is_same(ownership->key, key) && test(ownership->task, ownership->hold.taken_at))
            return true;
    }
    return false;
}

#define HELD(what) \
    { what, holder, .due = deadline_of, .is_held_up = is_held_up }

static const struct kind {
    const char *name, *replacement;
    struct edo__wait_ops ops;
} * kind_of(enum edo__lock_mode mode) {
    static const struct kind mutex = {"a pthread mutex", "an edo_mutex",
                                      HELD("a pthread mutex held by")};
    static const struct kind spin = {"a spin lock", "an edo_mutex", HELD("a spin lock held by")};
    static const struct kind rwlock = {"a pthread rwlock", "an edo_rwlock",
                                       HELD("a pthread rwlock held by")};
    static const struct kind once = {"the lock of a once-only routine", "an edo_once",
                                     HELD("a once-only routine run by")};
    switch (mode) {
    case EDO__LOCK_SPIN: return &spin;
    case EDO__LOCK_READ:
    case EDO__LOCK_WRITE: return &rwlock;
    case EDO__LOCK_ONCE: return &once;
    default: return &mutex;
    }
}

/* ---- A lock belongs to a thread, and a worker's tasks share one ---- */

/* The caller has to wait for the lock. A holder that took it on the caller's worker has left that
 * for a wait of edo's, and needs it back. */
static void check_worker(const struct edo__sync_call *call, struct key key,
                         enum edo__lock_mode mode) {
    const struct edo__sim_worker *worker = worker_of(edo__current);
    if (!worker) return;
    EDO__TABLE_EACH (entry, &locks.ownerships, hash_of(key)) {
        const struct ownership *ownership = EDO__CONTAINER(entry, struct ownership, entry);
        if (ownership->worker != worker || ownership->task == edo__current->id ||
            !is_same(ownership->key, key))
            continue;
        const struct edo__sim_task *owner = edo__sim_task_find(ownership->task);
        if (!owner) continue;
        char label[EDO__TASK_LABEL_SIZE];
        struct edo__failure *failure = &edo__world.verdict->failure;
        edo__describe_waiting(owner);
        edo__failure_add_at(failure, edo__place_of_call(ownership->hold.taken_at),
                            "  it took the lock");
        edo__failure_add_at(failure, edo__place_of_call(call->caller), "%s wants it in %s",
                            edo__task_label(edo__current, label), call->name);
        edo__fail(call->caller, EDO_SIM_DEADLOCK,
                  "deadlock: a task waits in a call of edo's with %s held, which another task of "
                  "its worker wants: do not wait while it is held, or use %s",
                  kind_of(mode)->name, kind_of(mode)->replacement);
    }
}

static void check_not_moved(const struct edo__sync_call *call, const struct ownership *ownership) {
    const struct edo__sim_worker *worker = worker_of(edo__current);
    if (!worker || !ownership->worker || worker == ownership->worker) return;
    edo__failure_add_at(&edo__world.verdict->failure, edo__place_of_call(ownership->hold.taken_at),
                        "it took the lock");
    edo__fail(call->caller, EDO_SIM_DEADLOCK,
              "a migratable task calls %s on another worker than it locked on: do not wait while "
              "the lock is held, or use an edo_mutex or an edo_rwlock",
              call->name);
}

/* ---- Locking ---- */

static int take(const struct edo__sync_call *call, const void *object, enum edo__lock_mode mode,
                int64_t deadline) {
    struct key key = key_for(object);
    uint64_t self = edo__current->id;
    struct ownership *owner = find_owner(key, self);
    bool is_own = owner && owner->task == self;
    if (is_own && (mode == EDO__LOCK_RECURSIVE || is_compatible(owner, mode))) {
        assert(owner->depth > 0);
        owner->depth++;
        return 0;
    }
    if (is_compatible(owner, mode)) {
        add_owner(key, edo__current, mode, call->caller);
        return 0;
    }
    /* The kernel knows only threads, so a recursive mutex would let both tasks in. */
    if (deadline == EDO__NO_DEADLINE || mode == EDO__LOCK_RECURSIVE) check_worker(call, key, mode);
    if (deadline == EDO__NO_WAIT) {
        back_off(call);
        return EBUSY;
    }
    bool checks = mode == EDO__LOCK_CHECKED || mode == EDO__LOCK_READ || mode == EDO__LOCK_WRITE;
    if (is_own && checks && !owner->shared) return EDEADLK;
    return sleep_in_bucket(
        call, &kind_of(mode)->ops,
        &(struct sleeper){.key = key, .deadline = deadline, .caller = call->caller, .mode = mode});
}

/* Readers release by the lock's second name, which only writers acquire. A trylock that is not the
 * program's is how edo takes its own mutexes, and how some allocators do: those promise no order.
 */
static int lock(const struct edo__sync_call *call, const void *object, enum edo__lock_mode mode,
                int64_t deadline) {
    note_use(call, object, mode);
    int error = take(call, object, mode, deadline);
    if (error || !edo__race_check || (!call->by_program && deadline == EDO__NO_WAIT)) return error;
    struct ownership *ownership = find_owner(key_for(object), edo__current->id);
    if (ownership) ownership->orders = true; /* another task may already have unlocked it */
    acquire(object);
    if (mode == EDO__LOCK_WRITE) acquire(edo__second_name(object));
    return 0;
}

static int unlock(const struct edo__sync_call *call, const void *object, enum edo__lock_mode mode) {
    uint64_t self = edo__current->id;
    struct ownership *ownership = find_owner(key_for(object), self);
    bool checks = mode == EDO__LOCK_CHECKED || mode == EDO__LOCK_RECURSIVE;
    if (checks && (!ownership || ownership->task != self)) return EPERM;
    note_use(call, object, mode);
    if (!ownership) return 0;
    assert(ownership->depth > 0);
    if (ownership->task == self && mode != EDO__LOCK_ONCE) check_not_moved(call, ownership);
    if (--ownership->depth > 0) return 0;
    if (ownership->task == self) edo__domain_note_unlock(self);
    if (ownership->orders) release(ownership->shared ? edo__second_name(object) : object);
    remove_owner(&ownership->hold);
    return 0;
}

static bool is_held(const void *object) {
    return find_owner(key_for(object), 0) != NULL;
}

static void forget(const struct edo__sync_call *call, const void *object) {
    if (edo__race_check && is_program(call->caller))
        edo__race_check->write(object, 1, call->name, call->caller);
    EDO__RACE_CHECK(forget, object);
    EDO__RACE_CHECK(forget, edo__second_name(object));
    for (struct ownership *ownership; (ownership = find_owner(key_for(object), 0));)
        remove_owner(&ownership->hold);
}

const struct edo__lock_hooks edo__sim_lock_hooks = {
    .begin = begin_call,
    .end = end_call,
    .back_off = back_off,
    .lock = lock,
    .unlock = unlock,
    .is_held = is_held,
    .forget = forget,
    .release = release,
    .acquire = acquire,
    .wait = wait_at,
    .wake = wake_at,
    .waiting = count_waiting,
    .to_monotonic = to_monotonic,
};
