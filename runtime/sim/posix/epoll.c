/* epoll, after Linux's eventpoll.c. A notification puts an item on its set's ready list. A wait
 * polls each item there, and moves a level-triggered one that it reports to the end of the list. */
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/table.h"
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/libc.h"
#include "runtime/sim/posix/readiness.h"

#include <fcntl.h>
#include <limits.h>

#define MODES (EPOLLET | EPOLLONESHOT | EPOLLEXCLUSIVE | EPOLLWAKEUP)

struct set {
    struct edo__description description;
    struct edo__list items, ready_list;
    struct edo__table by_key;
};

/* Linux's epitem. Its key is a description and a descriptor together, and it lasts until the
 * description is closed. */
struct item {
    struct edo__observer observer;
    struct edo__list in_set, in_ready_list;
    struct edo__entry entry;
    struct set *set;
    struct edo__description *target;
    int descriptor;
    struct epoll_event event;
};

static const struct edo__description_ops kind;

static struct set *as_set(struct edo__description *description) {
    return description->kind == &kind ? (struct set *)description : NULL;
}

/* ---- Items ---- */

static int wanted_by(const struct item *item) {
    return (int)(item->event.events & ~(uint32_t)MODES);
}

static uint32_t events_of(const struct item *item) {
    return (uint32_t)(edo__events_of(item->target) & wanted_by(item));
}

static void notified(struct edo__observer *observer, int events) {
    struct item *item = EDO__CONTAINER(observer, struct item, observer);
    assert(edo__list_linked(&item->in_set));
    if (!wanted_by(item) || !edo__events_match(events, wanted_by(item))) return;
    if (!edo__list_linked(&item->in_ready_list))
        edo__list_push(&item->set->ready_list, &item->in_ready_list);
    edo__notify_ready(&item->set->description, POLLIN);
}

static void remove_item(struct edo__observer *observer) {
    struct item *item = EDO__CONTAINER(observer, struct item, observer);
    if (edo__list_linked(&observer->link)) edo__list_remove(&observer->link);
    if (edo__list_linked(&item->in_ready_list)) edo__list_remove(&item->in_ready_list);
    edo__list_remove(&item->in_set);
    edo__table_remove(&item->set->by_key, &item->entry);
    edo__sim_free(item);
}

static uint64_t key_of(const struct edo__description *target, int descriptor) {
    return edo__mix((uintptr_t)target, (uint64_t)descriptor);
}

static struct item *find_item(const struct set *set, struct edo__description *target,
                              int descriptor) {
    EDO__TABLE_EACH (entry, &set->by_key, key_of(target, descriptor)) {
        struct item *item = EDO__CONTAINER(entry, struct item, entry);
        if (item->target == target && item->descriptor == descriptor) return item;
    }
    return NULL;
}

static int arm(struct item *item, const struct epoll_event *event) {
    item->event = *event;
    item->event.events |= EPOLLERR | EPOLLHUP;
    if (events_of(item)) notified(&item->observer, POLLHUP);
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): sets form no cycle */
static bool contains(const struct set *outer, const struct set *inner) {
    if (!outer) return false;
    EDO__LIST_EACH (link, &outer->items) {
        if (contains(as_set(EDO__CONTAINER(link, struct item, in_set)->target), inner)) return true;
    }
    return outer == inner;
}

static int add_item(struct set *set, struct edo__description *target, int descriptor,
                    const struct epoll_event *event) {
    if (contains(as_set(target), set)) return -ELOOP;
    assert(target->kind->events); /* epoll_ctl refuses regular files */
    struct item *item = edo__sim_new(sizeof *item);
    *item = (struct item){
        {.notified = notified, .closing = remove_item}, .set = set, target, descriptor};
    edo__list_push(&target->observers, &item->observer.link);
    edo__list_push(&set->items, &item->in_set);
    edo__table_add(&set->by_key, &item->entry, key_of(target, descriptor));
    return arm(item, event);
}

/* ---- Sets ---- */

static void close_set(struct edo__description *description) {
    struct edo__list *items = &as_set(description)->items;
    while (!edo__list_empty(items))
        remove_item(&EDO__CONTAINER(items->next, struct item, in_set)->observer);
    assert(edo__list_empty(&as_set(description)->ready_list));
    edo__table_destroy(&as_set(description)->by_key);
}

static int events_of_set(struct edo__description *description) {
    EDO__LIST_EACH (link, &as_set(description)->ready_list) {
        if (events_of(EDO__CONTAINER(link, struct item, in_ready_list))) return POLLIN;
    }
    return 0;
}

static const struct edo__description_ops kind = {
    .close = close_set, .stat = edo__stat_anonymous, .events = events_of_set};

int edo__epoll_create(int flags) {
    if (flags & ~EPOLL_CLOEXEC) return -EINVAL;
    int ticket = edo__ticket_for("epoll set");
    if (ticket < 0) return ticket;
    struct set *set = edo__sim_new(sizeof *set);
    set->description.kind = &kind;
    edo__list_init(&set->items);
    edo__list_init(&set->ready_list);
    return edo__description_open(&set->description, O_RDWR | flags, ticket);
}

static void refuse_host(int descriptor) {
    if (edo__is_hosts(descriptor)) edo__not_simulated("epoll with a descriptor of the host");
}

int edo__epoll_ctl(int number, int operation, int descriptor, const struct epoll_event *event) {
    refuse_host(number);
    refuse_host(descriptor);
    if (operation != EPOLL_CTL_DEL && !event) return -EFAULT;
    EDO__DESCRIPTION(description, number);
    EDO__DESCRIPTION(target, descriptor);
    if (!description || !target) return -EBADF;
    if (!target->kind->events) return -EPERM;
    struct set *set = as_set(description);
    if (!set || target == description) return -EINVAL;
    EDO__RACE_CHECK(release, set); /* the event's data may point to what the caller has made */
    struct item *item = find_item(set, target, descriptor);
    switch (operation) {
    case EPOLL_CTL_ADD: return item ? -EEXIST : add_item(set, target, descriptor, event);
    case EPOLL_CTL_MOD:
        if (!item) return -ENOENT;
        return (item->event.events | event->events) & EPOLLEXCLUSIVE ? -EINVAL : arm(item, event);
    case EPOLL_CTL_DEL:
        if (!item) return -ENOENT;
        remove_item(&item->observer);
        return 0;
    default: return -EINVAL;
    }
}

static int collect_events(struct set *set, struct epoll_event *out, int capacity) {
    struct edo__list level_triggered;
    edo__list_init(&level_triggered);
    int count = 0;
    for (struct edo__list *link; count < capacity && (link = edo__list_pop(&set->ready_list));) {
        struct item *item = EDO__CONTAINER(link, struct item, in_ready_list);
        assert(item->set == set);
        assert(item->target->refs > 0); /* or closing it would have removed the item */
        uint32_t events = events_of(item);
        if (!events) continue;
        EDO__RACE_CHECK(acquire, set);
        EDO__RACE_CHECK(acquire, item->target); /* an eventfd need never be read */
        out[count++] = (struct epoll_event){events, item->event.data};
        if (item->event.events & EPOLLONESHOT)
            item->event.events &= MODES;
        else if (!(item->event.events & EPOLLET))
            edo__list_push(&level_triggered, link);
    }
    edo__list_splice(&set->ready_list, &level_triggered);
    return count;
}

static int await_events(int number, struct epoll_event *events, int capacity, int64_t timeout) {
    refuse_host(number);
    if (capacity <= 0 || (size_t)capacity > INT_MAX / sizeof *events) return -EINVAL;
    if (!events) return -EFAULT;
    EDO__DESCRIPTION(description, number);
    if (!description) return -EBADF;
    struct set *set = as_set(description);
    if (!set) return -EINVAL;
    edo_instant until = edo__timeout_deadline(timeout);
    edo__begin_blocking_call();
    for (bool in_time = timeout != 0;;) {
        int count = collect_events(set, events, capacity);
        edo__libc_accesses(events, (size_t)count * sizeof *events, true);
        if (count > 0 || !in_time) return count;
        if (edo__handler_is_due()) return -EINTR;
        in_time = edo__await_ready("a descriptor to be ready", description, POLLIN, until);
    }
}

int edo__epoll_wait(int number, struct epoll_event *events, int capacity, int64_t timeout,
                    const sigset_t *mask) {
    return EDO__INTERRUPTIBLE_UNDER(mask, await_events(number, events, capacity, timeout));
}
