/* Select: attempts the cases one by one, and if none can go ahead waits for all of them. */
#include "runtime/io/select.h"

#include "runtime/task/operation.h"
#include "runtime/task/random.h"
#include "runtime/util/alloc.h"

#include <poll.h>

enum { SOCKETS_ON_STACK = 4 };

static int never(struct edo__waiter *waiter, struct edo__list *woken) {
    return -EAGAIN;
}

edo_case edo_on_never(void) {
    static const struct edo__wait_ops ops = {.attempt = never, .only_waits = true};
    return edo__case((struct edo__waiter){.ops = &ops});
}

EDO__INLINE int prepare(edo_task *self, edo_case *cases, int count) {
    int sockets = 0;
    for (int i = 0; i < count; i++) {
        struct edo__waiter *waiter = edo__waiter_of(&cases[i]);
        if (!waiter->ops) return -EINVAL;
        waiter->task = self;
        waiter->index = i;
        if (waiter->ops->begin) waiter->ops->begin(waiter);
        for (struct edo__socket *socket = NULL; (socket = edo__socket_after(waiter, socket));) {
            if (++sockets > EDO__MAX_CASES) return -EINVAL;
        }
    }
    return sockets > 0 && self->blocking ? -EPERM : sockets;
}

EDO__INLINE int scan(edo_case *cases, int count, int offset) {
    assert(offset >= 0 && offset < count);
    for (int n = 0, i = offset; n < count; n++, i = i + 1 < count ? i + 1 : 0) {
        struct edo__waiter *waiter = edo__waiter_of(&cases[i]);
        bool locked = waiter->lock && !waiter->ops->events;
        waiter->result = locked ? edo__attempt(waiter) : waiter->ops->attempt(waiter, NULL);
        if (waiter->result != -EAGAIN) return i;
    }
    return -EAGAIN;
}

/* Returns the index of the case that was served, an error, or -EAGAIN to scan again. */
static int await(edo_task *self, edo_case *cases, int count) {
    return edo__select_winner(cases, count, edo__wait_for_any(self, cases, count));
}

/* ---- Sockets ---- */

/* A poll of one socket. It consumes nothing, so it does not matter how many complete. */
struct readiness {
    struct edo__io io;
    struct edo__waiter *waiter;
    struct edo__socket *socket;
};

/* False if there is nothing to wait for. */
static bool readiness_begin(struct readiness *readiness, struct edo__waiter *waiter,
                            struct edo__socket *socket) {
    struct edo__io *io = &readiness->io;
    readiness->socket = socket;
    readiness->waiter = edo__socket_acquire(socket, EDO__ANY_USE) == 0 ? waiter : NULL;
    if (!readiness->waiter) {
        edo__set_drained(socket, false); /* so that the next attempt finds it closed */
        return false;
    }
    io->result =
        EDO__CALL(waiter->task->runtime->providers.network, poll, edo__io_begin(io, waiter->task),
                  socket->descriptor, waiter->ops->events);
    io->pending = io->result == EDO_PENDING;
    return io->pending;
}

/* Whether a poll that succeeded stands for its case's attempt, which would only poll again. Nobody
 * else may have had the chance to use up what it found. */
static bool still_holds(const struct readiness *readiness) {
    struct edo__socket *socket = readiness->socket;
    if (readiness->waiter->ops->attempt != edo__socket_attempt_poll ||
        socket->runtime->wraps_network)
        return false;
    edo__lock(&socket->lock);
    bool holds = !socket->touched && !socket->shared && !socket->closed;
    edo__unlock(&socket->lock);
    return holds;
}

/* If the select has no outcome yet, the first poll that succeeded may decide it, and a poll that
 * failed is its case's result. Without a wait, those before it may not have asked the kernel. */
static int readiness_end(struct readiness *all, int count, bool waited, int outcome) {
    for (int i = 0; i < count; i++) {
        if (all[i].waiter) edo__io_request_cancel(&all[i].io);
    }
    bool is_first = waited || count == 1;
    for (int i = 0; i < count; i++) {
        struct edo__waiter *waiter = all[i].waiter;
        if (!waiter) continue;
        ssize_t result = edo__io_await_cancel(&all[i].io, -EAGAIN);
        assert(!all[i].io.pending);
        bool decides = result >= 0 ? is_first && still_holds(&all[i]) : result != -EAGAIN;
        if (result >= 0) {
            edo__set_drained(all[i].socket, false);
            is_first = false;
        }
        edo__socket_release(all[i].socket, EDO__ANY_USE);
        if (outcome != -EAGAIN || !decides) continue;
        waiter->result = (int)EDO__MIN(result, 0);
        outcome = waiter->index;
    }
    return outcome;
}

/* Not inlined, so that other selects do not pay for its frame. */
__attribute__((noinline)) static int await_with_sockets(edo_task *self, edo_case *cases, int count,
                                                        int offset, int sockets) {
    struct readiness few[SOCKETS_ON_STACK];
    struct readiness *all =
        sockets <= SOCKETS_ON_STACK ? few : edo__alloc((size_t)sockets * sizeof *all);
    if (!all) return -ENOMEM;
    int begun = 0;
    bool must_wait = true;
    for (int n = 0, i = offset; n < count && must_wait; n++, i = i + 1 < count ? i + 1 : 0) {
        struct edo__waiter *waiter = edo__waiter_of(&cases[i]);
        for (struct edo__socket *at = NULL; must_wait && (at = edo__socket_after(waiter, at));)
            must_wait = readiness_begin(&all[begun++], waiter, at);
    }
    int outcome = must_wait ? await(self, cases, count) : -EAGAIN;
    outcome = readiness_end(all, begun, must_wait, outcome);
    assert(begun <= sockets);
    if (all != few) edo__free(all);
    return outcome;
}

static bool seems_ready(const struct edo__waiter *waiter, int sockets) {
    const struct edo__wait_ops *ops = waiter->ops;
    if (ops->events) {
        if (!(ops->events & POLLIN) || ops->events & POLLOUT) return true;
        if (ops->layered && sockets > 1) return true;
        for (struct edo__socket *at = NULL; (at = edo__socket_after(waiter, at));) {
            if (!edo__is_drained(at)) return true;
        }
        return false;
    }
    if (waiter->list) edo__lock(waiter->lock);
    bool ready = ops->ready ? ops->ready(waiter) : !ops->only_waits && !ops->due;
    edo_instant due = ops->due ? ops->due(waiter) : EDO_FOREVER;
    if (waiter->list) edo__unlock(waiter->lock);
    return ready || (due != EDO_FOREVER && due <= edo_now());
}

/* A select that is going to wait need not ask about its drained sockets first. Any other must, or a
 * case that is always ready would starve them. So must a biased one, if another task could serve a
 * later case before the worker has polled. */
static bool will_wait(edo_case *cases, int count, int sockets, bool biased) {
    bool after_socket = false;
    for (int i = 0; i < count; i++) {
        const struct edo__waiter *waiter = edo__waiter_of(&cases[i]);
        bool is_timer = waiter->ops->only_waits && !waiter->list;
        if (biased && after_socket && !waiter->ops->events && !is_timer) return false;
        if (seems_ready(waiter, sockets)) return false;
        after_socket |= waiter->ops->events != 0;
    }
    return true;
}

static int select_with_sockets(edo_task *self, edo_case *cases, int count, int offset, int sockets,
                               bool biased) {
    int winner = -EAGAIN;
    while (winner == -EAGAIN) {
        int rc = edo__enter(self);
        if (rc < 0) return rc;
        bool presumes = self->will_poll = will_wait(cases, count, sockets, biased);
        winner = edo__select_scan(cases, count, offset);
        self->will_poll = false;
        /* An instant that has passed just now must not beat input that nobody has asked about. */
        if (presumes && winner >= 0 && edo__waiter_of(&cases[winner])->ops->only_waits)
            winner = edo__select_scan(cases, count, offset);
        if (winner == -EAGAIN) winner = await_with_sockets(self, cases, count, offset, sockets);
    }
    return winner;
}

/* ---- The calls ---- */

int edo__select_prepare(edo_task *self, edo_case *cases, int count) {
    return prepare(self, cases, count);
}

int edo__select_scan(edo_case *cases, int count, int offset) {
    return scan(cases, count, offset);
}

int edo__select_await(edo_task *self, edo_case *cases, int count, int offset, int sockets) {
    return sockets ? await_with_sockets(self, cases, count, offset, sockets)
                   : await(self, cases, count);
}

static int select_in_place(edo_task *self, edo_case *cases, size_t size, bool biased) {
    int count = (int)size;
    int sockets = prepare(self, cases, count);
    if (sockets < 0) return sockets;
    int offset =
        biased ? 0 : (int)edo__random_below(&self->runtime->providers.random, size, "edo_select");

    int winner =
        sockets ? select_with_sockets(self, cases, count, offset, sockets, biased) : -EAGAIN;
    while (winner == -EAGAIN) {
        int rc = edo__enter(self);
        if (rc < 0) return rc;
        winner = scan(cases, count, offset);
        if (winner == -EAGAIN) winner = await(self, cases, count);
    }
    assert(winner < count);
    if (winner >= 0) cases[winner].result = edo__waiter_of(&cases[winner])->result;
    return winner;
}

/* Cases in a simulated task's node-locals or thread-locals are swapped out while it waits, so they
 * cannot be linked into a list. */
static bool are_domain_locals(const edo_task *self, const edo_case *cases) {
    return EDO__UNLIKELY(self->in_domain) && edo__member_swaps(edo__member_of(self), cases);
}

static int select_from(edo_case *cases, size_t size, bool biased) {
    if (!cases || size == 0 || size > EDO__MAX_CASES) return -EINVAL;
    edo_task *self = edo__self();
    if (!are_domain_locals(self, cases)) return select_in_place(self, cases, size, biased);

    edo_case *copy = edo__alloc(size * sizeof *copy);
    if (!copy) return -ENOMEM;
    int winner = select_in_place(self, memcpy(copy, cases, size * sizeof *copy), size, biased);
    if (winner >= 0) cases[winner].result = copy[winner].result;
    edo__free(copy);
    return winner;
}

int edo_select(edo_case *cases, size_t count) {
    return select_from(cases, count, false);
}

int edo_select_biased(edo_case *cases, size_t count) {
    return select_from(cases, count, true);
}
