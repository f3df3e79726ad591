/* The read-write lock: a semaphore from which a reader takes one permit and a writer all. */
#include "runtime/sync/semaphore.h"
#include "runtime/util/alloc.h"

#include <edo/rwlock.h>

#define ALL EDO_MAX_PERMITS
#define SEMAPHORE(handle) ((edo_semaphore *)(handle))

struct edo_rwlock {
    edo_semaphore semaphore;
    struct edo__list domain_holds;
};

/* One hold of the lock by a domain, which a crash must give up. Only the simulator has these. */
struct domain_hold {
    struct edo__held_lock hold;
    struct edo__list link;
    struct edo__list task_link; /* until its task has ended */
    edo_rwlock *rwlock;
    const struct edo__domain *domain;
    uint64_t task;
};

static void release(edo_semaphore *semaphore);

static void domain_hold_free(struct domain_hold *entry) {
    edo__held_lock_unlink(&entry->hold);
    edo__list_remove(&entry->link);
    if (edo__list_linked(&entry->task_link)) edo__list_remove(&entry->task_link);
    edo__free(entry);
}

static void orphan(struct edo__held_lock *hold) {
    struct domain_hold *entry = EDO__CONTAINER(hold, struct domain_hold, hold);
    edo_rwlock *rwlock = entry->rwlock;
    domain_hold_free(entry);
    release(&rwlock->semaphore);
}

static void add_domain_hold(edo_semaphore *semaphore, const edo_task *task) {
    struct domain_hold *entry = edo__alloc_uncounted(sizeof *entry);
    if (!entry) return;
    *entry = (struct domain_hold){.hold.orphan = orphan,
                                  .rwlock = (edo_rwlock *)semaphore,
                                  .domain = edo__domain_of(task),
                                  .task = task->id};
    edo__list_push(&entry->rwlock->domain_holds, &entry->link);
    edo__list_push(&((struct edo__domain_member *)task->backend[0])->rwlock_holds,
                   &entry->task_link);
    edo__held_lock_link(&entry->hold, task, false);
}

static struct domain_hold *hold_at(struct edo__list *link) {
    return EDO__CONTAINER(link, struct domain_hold, link);
}

/* It is in both lists, either of which may be long. */
static struct domain_hold *find_own_hold(edo_rwlock *rwlock, const edo_task *self) {
    if (!self->in_domain) return NULL;
    const struct edo__list *of_task = &edo__member_of(self)->rwlock_holds;
    for (struct edo__list *own = of_task->prev, *any = rwlock->domain_holds.next;
         own != of_task && any != &rwlock->domain_holds; own = own->prev, any = any->next) {
        struct domain_hold *entry = EDO__CONTAINER(own, struct domain_hold, task_link);
        if (entry->rwlock == rwlock) return entry;
        if (hold_at(any)->task == self->id) return hold_at(any);
    }
    return NULL;
}

/* Removes the caller's own. If it has none it unlocks for one of the others, and that is taken to
 * be one of its own domain if there is such a one. */
__attribute__((cold, noinline)) static void remove_domain_hold(edo_rwlock *rwlock,
                                                               const edo_task *self) {
    struct domain_hold *entry = find_own_hold(rwlock, self);
    for (struct edo__list *link = rwlock->domain_holds.next; !entry; link = link->next) {
        assert(link != &rwlock->domain_holds);
        if (!self->in_domain || hold_at(link)->domain == edo__domain_of(self) ||
            link == rwlock->domain_holds.prev)
            entry = hold_at(link);
    }
    edo__domain_note_unlock(entry->task);
    domain_hold_free(entry);
}

static bool is_behind_writer(const struct edo__waiter *reader, edo__blocker_test *test) {
    for (struct edo__list *link = reader->list->next; link != &reader->link; link = link->next) {
        assert(link != reader->list);
        const struct edo__waiter *ahead = EDO__CONTAINER(link, struct edo__waiter, link);
        if (ahead->amount == ALL && test(ahead->task->id, NULL)) return true;
    }
    return false;
}

/* While readers hold it, another reader waits only as long as the writers ahead of it do. Only the
 * oldest holds count, or a crowd of writers would each search a crowd of readers. */
static bool is_held_up(const struct edo__waiter *waiter, edo__blocker_test *test) {
    enum { MAX_SEARCHED = 256 };
    edo_rwlock *rwlock = waiter->object;
    unsigned searched = 0;
    EDO__LIST_EACH (link, &rwlock->domain_holds) {
        if (searched++ == MAX_SEARCHED) break;
        if (test(hold_at(link)->task, hold_at(link)->hold.taken_at))
            return waiter->amount == ALL || rwlock->semaphore.available == 0 ||
                   is_behind_writer(waiter, test);
    }
    return false;
}

int edo_rwlock_new(edo_rwlock **out) {
    if (!out) return -EINVAL;
    edo_rwlock *rwlock = edo__alloc(sizeof *rwlock);
    if (!rwlock) return -ENOMEM;
    rwlock->semaphore = (edo_semaphore){.refs = 1, .available = ALL, .granted = add_domain_hold};
    edo__list_init(&rwlock->semaphore.waiters);
    edo__list_init(&rwlock->domain_holds);
    *out = rwlock;
    return 0;
}

edo_rwlock *edo_rwlock_ref(edo_rwlock *rwlock) {
    return (edo_rwlock *)edo_semaphore_ref(SEMAPHORE(rwlock));
}

void edo_rwlock_unref(edo_rwlock *rwlock) {
    if (!rwlock || !edo__unref(&rwlock->semaphore.refs)) return;
    while (!edo__list_empty(&rwlock->domain_holds))
        domain_hold_free(hold_at(rwlock->domain_holds.next));
    edo__free(rwlock);
}

static struct edo__waiter read_waiter(edo_rwlock *rwlock) {
    static const struct edo__wait_ops ops =
        EDO__ACQUIRING("a read lock", .is_held_up = is_held_up, .any_may_unlock = true);
    return EDO__WAITER(&ops, SEMAPHORE(rwlock), waiters, .amount = 1);
}

static struct edo__waiter write_waiter(edo_rwlock *rwlock) {
    static const struct edo__wait_ops ops =
        EDO__ACQUIRING("a write lock", .is_held_up = is_held_up, .any_may_unlock = true);
    return EDO__WAITER(&ops, SEMAPHORE(rwlock), waiters, .amount = ALL);
}

int edo_rwlock_read(edo_rwlock *rwlock) {
    return rwlock ? EDO__PERFORM(read_waiter(rwlock)) : -EINVAL;
}

int edo_rwlock_write(edo_rwlock *rwlock) {
    return rwlock ? EDO__PERFORM(write_waiter(rwlock)) : -EINVAL;
}

int edo_rwlock_try_read(edo_rwlock *rwlock) {
    return rwlock ? EDO__TRY(read_waiter(rwlock)) : -EINVAL;
}

int edo_rwlock_try_write(edo_rwlock *rwlock) {
    return rwlock ? EDO__TRY(write_waiter(rwlock)) : -EINVAL;
}

edo_case edo_on_read_lock(edo_rwlock *rwlock) {
    return rwlock ? edo__case(read_waiter(rwlock)) : EDO__BAD_CASE;
}

edo_case edo_on_write_lock(edo_rwlock *rwlock) {
    return rwlock ? edo__case(write_waiter(rwlock)) : EDO__BAD_CASE;
}

/* Readers can never use up all the permits, so none left means a writer. */
static void release(edo_semaphore *semaphore) {
    edo__lock(&semaphore->lock);
    size_t taken = ALL - semaphore->available;
    edo__semaphore_add_and_unlock(semaphore, taken == ALL ? ALL : EDO__MIN(taken, 1));
}

void edo_rwlock_unlock(edo_rwlock *rwlock) {
    if (!rwlock) return;
    if (EDO__UNLIKELY(!edo__list_empty(&rwlock->domain_holds)))
        remove_domain_hold(rwlock, edo__self());
    release(&rwlock->semaphore);
}

void edo_rwlock_downgrade(edo_rwlock *rwlock) {
    edo_semaphore *semaphore = SEMAPHORE(rwlock);
    if (!semaphore) return;
    edo__lock(&semaphore->lock);
    edo__semaphore_add_and_unlock(semaphore, semaphore->available == 0 ? ALL - 1 : 0);
}

/* A guard is the lock under another type. */
static int hold(edo_rwlock_guard **out, edo_rwlock *rwlock, int (*take)(edo_rwlock *rwlock)) {
    int rc = out ? take(rwlock) : -EINVAL;
    if (rc == 0) *out = (edo_rwlock_guard *)rwlock;
    return rc;
}

int edo_rwlock_hold_read(edo_rwlock_guard **out, edo_rwlock *rwlock) {
    return hold(out, rwlock, edo_rwlock_read);
}

int edo_rwlock_hold_write(edo_rwlock_guard **out, edo_rwlock *rwlock) {
    return hold(out, rwlock, edo_rwlock_write);
}

void edo_rwlock_guard_release(edo_rwlock_guard *guard) {
    edo_rwlock_unlock((edo_rwlock *)guard);
}
