/* Notify: one stored permit, and a count of the times that all were woken. */
#include "runtime/alloc.h"
#include "runtime/case.h"

#include <edo/notify.h>

#define ANY_ROUND UINT64_MAX

struct edo_notify {
    edo__refs refs;
    struct edo__lock lock;
    bool permit;
    uint64_t round;
    struct edo__list waiters;
};

int edo_notify_new(edo_notify **out) {
    if (!out) return -EINVAL;
    edo_notify *notify = edo__alloc(sizeof *notify);
    if (!notify) return -ENOMEM;
    *notify = (edo_notify){.refs = 1};
    edo__list_init(&notify->waiters);
    *out = notify;
    return 0;
}

EDO__DEFINE_HANDLE(edo_notify, edo__free)

void edo_notify_one(edo_notify *notify) {
    if (!notify) return;
    EDO__WOKEN(woken);
    edo__lock(&notify->lock);
    if (!edo__claim_next(&notify->waiters, 0, &woken)) notify->permit = true;
    edo__unlock(&notify->lock);
    edo__wake_all(&woken);
}

void edo_notify_all(edo_notify *notify) {
    if (!notify) return;
    edo__lock(&notify->lock);
    notify->round++;
    edo__unlock_and_wake(&notify->lock, &notify->waiters, 0);
}

uint64_t edo_notify_round(const edo_notify *notify) {
    return notify ? EDO__READ_LOCKED(notify, round) : 0;
}

static bool is_notified(const struct edo__waiter *waiter) {
    const edo_notify *notify = waiter->object;
    return notify->permit || notify->round > waiter->amount;
}

static int attempt_wait(struct edo__waiter *waiter, struct edo__list *woken) {
    edo_notify *notify = waiter->object;
    if (!is_notified(waiter)) return -EAGAIN;
    if (notify->round <= waiter->amount) notify->permit = false;
    return 0;
}

static struct edo__waiter listening(edo_notify *notify, uint64_t round) {
    static const struct edo__kind kind = {"a notification", .attempt = attempt_wait,
                                          .ready = is_notified};
    return EDO__WAITER(&kind, notify, waiters, .amount = round);
}

int edo_notify_wait_since(edo_notify *notify, uint64_t round) {
    return notify ? EDO__PERFORM(listening(notify, round)) : -EINVAL;
}

int edo_notify_wait(edo_notify *notify) {
    return edo_notify_wait_since(notify, ANY_ROUND);
}

edo_case edo_on_notified_since(edo_notify *notify, uint64_t round) {
    return notify ? edo__case(listening(notify, round)) : EDO__BAD_CASE;
}

edo_case edo_on_notified(edo_notify *notify) {
    return edo_on_notified_since(notify, ANY_ROUND);
}
