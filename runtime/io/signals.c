/* Holds the signals that a backend has caught until a task takes them. */
#include "runtime/io/signals.h"

#include "runtime/task/operation.h"
#include "runtime/util/alloc.h"

/* A handler that returns from a fault meets it again, and libc keeps 32 and 33 for itself. */
static bool can_be_awaited(int number) {
    static const int refused[] = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGFPE, SIGILL, 32, 33};
    for (size_t i = 0; i < EDO__COUNT(refused); i++) {
        if (number == refused[i]) return false;
    }
    return number >= 1 && number <= EDO__LAST_SIGNAL;
}

int edo__signals_new(edo_signals **out, edo_runtime *runtime, const int *numbers, size_t count) {
    if (!out || !numbers || count == 0) return -EINVAL;
    uint64_t wanted = 0;
    for (size_t i = 0; i < count; i++) {
        if (!can_be_awaited(numbers[i])) return -EINVAL;
        wanted |= edo__signal_bit(numbers[i]);
    }
    if (!runtime->backend) return -EPERM;
    edo_signals *signals = edo__alloc(sizeof *signals);
    if (!signals) return -ENOMEM;
    *signals = (edo_signals){.refs = 1, .wanted = wanted, .runtime = runtime};
    edo__list_init(&signals->waiters);
    int rc = runtime->backend->catch_signals(signals);
    if (rc < 0) {
        edo__free(signals);
        return rc;
    }
    edo_runtime_ref(runtime);
    *out = signals;
    return 0;
}

int edo_signals_new(edo_signals **out, const int *numbers, size_t count) {
    return edo__signals_new(out, edo__self()->runtime, numbers, count);
}

bool edo__signals_deliver(edo_signals *signals, int number) {
    if (!(signals->wanted & edo__signal_bit(number))) return false;
    EDO__WOKEN(woken);
    edo__lock(&signals->lock);
    if (!edo__claim_next(&signals->waiters, number, &woken))
        signals->pending |= edo__signal_bit(number);
    edo__unlock(&signals->lock);
    edo__wake_all(&woken);
    return true;
}

static int attempt_take(struct edo__waiter *waiter, struct edo__list *woken) {
    edo_signals *signals = waiter->object;
    if (signals->closed) return -EBADF;
    if (!signals->pending) return -EAGAIN;
    assert(edo__lock_held(&signals->lock));
    assert((signals->pending & ~signals->wanted) == 0);
    int number = __builtin_ctzll(signals->pending) + 1;
    signals->pending &= ~edo__signal_bit(number);
    return number;
}

static bool is_ready(const struct edo__waiter *waiter) {
    const edo_signals *signals = waiter->object;
    return signals->closed || signals->pending;
}

static struct edo__waiter taking(edo_signals *signals) {
    static const struct edo__wait_ops ops = {"a signal", .attempt = attempt_take,
                                             .ready = is_ready};
    return EDO__WAITER(&ops, signals, waiters);
}

int edo_signals_wait(edo_signals *signals) {
    return signals ? EDO__PERFORM(taking(signals)) : -EINVAL;
}

int edo_signals_try_wait(edo_signals *signals) {
    return signals ? EDO__TRY(taking(signals)) : -EINVAL;
}

edo_case edo_on_signal(edo_signals *signals) {
    return signals ? edo__case(taking(signals)) : EDO__BAD_CASE;
}

void edo_signals_close(edo_signals *signals) {
    if (!signals) return;
    edo__lock(&signals->lock);
    bool was_closed = signals->closed;
    signals->closed = true;
    edo__unlock_and_wake(&signals->lock, &signals->waiters, -EBADF);
    if (!was_closed) signals->runtime->backend->release_signals(signals);
}

static void signals_free(edo_signals *signals) {
    edo_signals_close(signals);
    edo_runtime_unref(signals->runtime);
    edo__free(signals);
}

EDO__DEFINE_HANDLE(edo_signals, signals_free)
