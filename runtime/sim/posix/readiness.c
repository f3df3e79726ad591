/* Notifies a description's waiters and observers, and parks the tasks that wait for it. */
#include "runtime/sim/posix/readiness.h"

#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/blocked_nodes.h"
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/openssl_errors.h"
#include "runtime/task/operation.h"

#include <fcntl.h>

enum { CASES_ON_STACK = 4 };

static struct edo__lock lock; /* of every list of waiters */

/* Linux reports these aliases too. */
static int with_aliases(int events) {
    return events | (events & POLLIN ? POLLRDNORM : 0) | (events & POLLOUT ? POLLWRNORM : 0);
}

int edo__events_of(struct edo__description *description) {
    const struct edo__description_ops *kind = description->kind;
    return with_aliases(kind->events ? kind->events(description) : POLLIN | POLLOUT);
}

bool edo__events_match(int events, int wanted) {
    return with_aliases(events) & (wanted | POLLERR | POLLHUP);
}

void edo__notify_ready(struct edo__description *description, int events) {
    EDO__WOKEN(woken);
    struct edo__list *waiters = &description->waiters;
    for (struct edo__list *link = waiters->next; link != waiters;) {
        struct edo__waiter *waiter = EDO__CONTAINER(link, struct edo__waiter, link);
        link = link->next;
        assert(waiter->object == description);
        if (edo__events_match(events, (int)waiter->amount)) edo__claim(waiter, 0, &woken);
    }
    edo__wake_all(&woken);
    EDO__LIST_EACH (link, &description->observers) {
        struct edo__observer *observer = EDO__CONTAINER(link, struct edo__observer, link);
        observer->notified(observer, events);
    }
}

void edo__observers_detach(struct edo__description *description) {
    for (struct edo__list *link; (link = edo__list_pop(&description->observers));) {
        struct edo__observer *observer = EDO__CONTAINER(link, struct edo__observer, link);
        observer->closing(observer);
    }
}

/* ---- Waiting ---- */

void edo__begin_blocking_call(void) {
    edo__caller();
    EDO__KEEP_OPENSSL_ERRORS();
    edo__clock_system_call();
    edo__scheduler_maybe_yield();
}

edo_instant edo__timeout_deadline(int64_t timeout) {
    return timeout < 0 ? EDO_FOREVER : edo_after(timeout);
}

static edo_instant due(const struct edo__waiter *waiter) {
    return *(const edo_instant *)waiter->item;
}

static edo_case on_ready(const struct edo__wait_ops *kind, struct edo__description *description,
                         int events, size_t index, const edo_instant *until) {
    assert(description->refs > 0); /* so it outlasts the wait */
    edo_case made = edo__case((struct edo__waiter){.ops = kind,
                                                   .lock = &lock,
                                                   .list = &description->waiters,
                                                   .object = description,
                                                   .item = (void *)until,
                                                   .amount = (uint16_t)events});
    /* No select fills these in. */
    edo__waiter_of(&made)->task = edo__caller();
    edo__waiter_of(&made)->index = (int)index;
    return made;
}

static bool await(const char *what, edo_case *cases, size_t count, edo_instant until) {
    if (edo__handler_is_due()) return false;
    EDO_SHIELD();
    EDO__WAKE_FOR_SIGNALS();
    EDO__KEEP_OPENSSL_ERRORS();
    EDO__IDLE_IN_LIBC();
    int outcome = count > 0 ? edo__wait_for_any(edo__caller(), cases, (int)count)
                            : edo__wait(edo__caller(), what, until);
    return outcome != EDO__WAIT_ELAPSED;
}

bool edo__await_ready(const char *what, struct edo__description *description, int events,
                      edo_instant until) {
    const struct edo__wait_ops kind = {what, .due = due};
    edo_case only = on_ready(&kind, description, events, 0, &until);
    return await(what, &only, 1, until);
}

int edo__await_unless_nonblocking(const char *what, struct edo__description *description,
                                  int events) {
    if (description->flags & O_NONBLOCK) return -EAGAIN;
    return edo__await_ready(what, description, events, EDO_FOREVER) ? 0 : -ERESTART;
}

bool edo__await_any_ready(const char *what, const struct pollfd *entries, size_t count,
                          edo_instant until) {
    const struct edo__wait_ops ops[] = {{what, .due = due}, {NULL, .due = due}}; /* named once */
    edo_case few[CASES_ON_STACK];
    edo_case *cases = count <= CASES_ON_STACK ? few : edo__sim_alloc(count * sizeof *cases);
    size_t open = 0;
    for (size_t i = 0; i < count; i++) {
        struct edo__description *description = edo__description_get(entries[i].fd);
        if (!description) continue;
        cases[open] = on_ready(&ops[open > 0], description, entries[i].events, open, &until);
        open++;
    }
    bool notified = await(what, cases, open, until);
    for (size_t i = 0; i < open; i++)
        edo__description_put(&(struct edo__description *){edo__waiter_of(&cases[i])->object});
    if (cases != few) edo__sim_free(cases);
    return notified;
}
