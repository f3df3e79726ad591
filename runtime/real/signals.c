/* Catches signals for all runs of the process.
 *
 * A handler may take no lock, so it only marks its signal and wakes the dispatcher, a thread that
 * lives while any handle is open. No worker is needed, so a signal gets through when all are busy.
 */
#include "runtime/real/signals.h"

#include "runtime/process/sigchld.h"
#include "runtime/util/futex.h"
#include "runtime/util/pinning.h"

#include <pthread.h>

/* TSan keeps a signal for the fiber that it interrupted, which may never run again. So our
 * handler is installed behind its back. It can then interrupt TSan, and must not call it. */
#ifdef __clang__
#define HIDDEN_FROM_TSAN __attribute__((disable_sanitizer_instrumentation))
#else
#define HIDDEN_FROM_TSAN __attribute__((no_sanitize("thread")))
#endif

/* The first is held through a whole change, which may wait for the dispatcher. The second guards
 * what the dispatcher reads. */
static pthread_mutex_t change_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t handles_lock = PTHREAD_MUTEX_INITIALIZER;

static struct edo__list handles = {&handles, &handles};
static uint64_t caught;    /* the signals that have our handler */
static uint64_t unblocked; /* by the dispatcher */
static pthread_cond_t mask_updated = PTHREAD_COND_INITIALIZER;
static struct sigaction saved_actions[EDO__LAST_SIGNAL + 1];
static pthread_t dispatcher;
static atomic_int wake_flag; /* a futex: 1 if the dispatcher has work */
static _Atomic uint64_t pending;

HIDDEN_FROM_TSAN static void wake_dispatcher(void) {
    atomic_store(&wake_flag, 1);
    edo__futex_wake(&wake_flag);
}

HIDDEN_FROM_TSAN static void on_signal(int number) {
    atomic_fetch_or(&pending, edo__signal_bit(number));
    wake_dispatcher();
}

static uint64_t wanted_by_any(void) {
    uint64_t wanted = 0;
    EDO__LIST_EACH (link, &handles) wanted |= EDO__CONTAINER(link, edo_signals, link)->wanted;
    return wanted;
}

/* The dispatcher takes the wanted signals even if every other thread blocks them, and no others. */
static void deliver_pending(void) {
    uint64_t arrived = atomic_exchange(&pending, 0);
    sigset_t blocked;
    sigfillset(&blocked);
    unblocked = wanted_by_any();
    for (int number = 1; number <= EDO__LAST_SIGNAL; number++) {
        if (unblocked & edo__signal_bit(number)) sigdelset(&blocked, number);
        if (!(arrived & edo__signal_bit(number))) continue;
        EDO__LIST_EACH (link, &handles)
            edo__signals_deliver(EDO__CONTAINER(link, edo_signals, link), number);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    pthread_cond_signal(&mask_updated);
}

static void *dispatcher_main(void *arg) {
    pthread_setname_np(pthread_self(), "edo-signal");
    pthread_mutex_lock(&handles_lock);
    for (deliver_pending(); !edo__list_empty(&handles); deliver_pending()) {
        pthread_mutex_unlock(&handles_lock);
        while (!atomic_exchange(&wake_flag, 0)) edo__futex_wait(&wake_flag, 0);
        pthread_mutex_lock(&handles_lock);
    }
    pthread_mutex_unlock(&handles_lock);
    return NULL;
}

/* Installs and removes handlers to match the handles. Both locks are held. */
static void update_handlers(void) {
    /* A task's stack may be too small for a signal's frame, so it goes on the worker's own. */
    struct sigaction ours = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
    uint64_t wanted = wanted_by_any();
    atomic_fetch_and(&pending, caught); /* what came for an earlier handle is not for a new one */
    for (int number = 1; number <= EDO__LAST_SIGNAL; number++) {
        uint64_t bit = edo__signal_bit(number);
        if (wanted & ~caught & bit) edo__set_signal_action(number, &ours, &saved_actions[number]);
        if (caught & ~wanted & bit) edo__set_signal_action(number, &saved_actions[number], NULL);
    }
    caught = wanted;
}

static void lock_both(void) {
    pthread_mutex_lock(&change_lock);
    pthread_mutex_lock(&handles_lock);
}

static void unlock_both(void) {
    pthread_mutex_unlock(&handles_lock);
    pthread_mutex_unlock(&change_lock);
}

int edo__real_catch_signals(edo_signals *signals) {
    lock_both();
    int rc = edo__list_empty(&handles)
                 ? -edo__create_thread(&dispatcher, NULL, dispatcher_main, NULL)
                 : 0;
    if (rc == 0) {
        edo__list_push(&handles, &signals->link);
        update_handlers();
        wake_dispatcher();
    }
    unlock_both();
    return rc;
}

void edo__real_release_signals(edo_signals *signals) {
    lock_both();
    bool listed = edo__list_linked(&signals->link); /* not in the child of a fork */
    if (listed) edo__list_remove(&signals->link);
    wake_dispatcher();
    /* Wait until the dispatcher blocks the signal again. Otherwise a signal that the program blocks
     * in all its threads could take its default action there. */
    while (unblocked & ~wanted_by_any()) pthread_cond_wait(&mask_updated, &handles_lock);
    update_handlers();
    bool last = listed && edo__list_empty(&handles);
    assert(!last || caught == 0);
    pthread_mutex_unlock(&handles_lock);
    if (last) pthread_join(dispatcher, NULL);
    pthread_mutex_unlock(&change_lock);
}

/* ---- Forks. A child has no dispatcher, and SIGTERM must end it as it would any other. ---- */

static sigset_t mask_before_fork;

/* A signal that comes to the child at once must wait until our handler is gone. */
static void begin_fork(void) {
    sigset_t all;
    sigfillset(&all);
    lock_both();
    pthread_sigmask(SIG_BLOCK, &all, &mask_before_fork);
}

static void end_fork(void) {
    pthread_sigmask(SIG_SETMASK, &mask_before_fork, NULL);
    unlock_both();
}

static void enter_child(void) {
    while (edo__list_pop(&handles)) {
    }
    update_handlers();
    unblocked = 0;
    end_fork();
}

/* After sigchld.c's, since its lock is taken inside ours. */
__attribute__((constructor(102))) static void prepare(void) {
    pthread_atfork(begin_fork, end_fork, enter_child);
}
