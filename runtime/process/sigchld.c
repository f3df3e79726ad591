/* Suspends a SIGCHLD action that discards exit statuses. Nothing less will do before Linux 6.15: a
 * pidfd does not hold the status, and exec undoes the choice of another exit signal. */
#include "runtime/process/sigchld.h"

#include <assert.h>
#include <pthread.h>

/* TSan does not watch this name of sigaction(). See runtime/real/signals.c for why it must not. */
__typeof__(sigaction) set_action __asm__("__sigaction");

/* Tells our substitute from an equal action that the program has set since. It is
 * SA_EXPOSE_TAGBITS, which the kernel stores, and which has a meaning only for faults. */
enum { SUBSTITUTE = 0x800 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t keep_count; /* holds that have not been released */
static struct sigaction suspended;

static bool discards(const struct sigaction *action) {
    return action->sa_handler == SIG_IGN || action->sa_flags & SA_NOCLDWAIT;
}

/* Gives the program's action, and says whether that is suspended. */
static bool get(struct sigaction *out) {
    set_action(SIGCHLD, NULL, out);
    if (!(out->sa_flags & SUBSTITUTE) || !discards(&suspended)) return false;
    *out = suspended;
    return true;
}

static void set(struct sigaction action) {
    if (keep_count && discards(&action)) {
        suspended = action;
        if (action.sa_handler == SIG_IGN) action.sa_handler = SIG_DFL;
        action.sa_flags = (action.sa_flags & ~SA_NOCLDWAIT) | SUBSTITUTE;
    }
    set_action(SIGCHLD, &action, NULL);
}

/* Gives whether the program's action discards statuses. */
static bool set_keep_count(size_t count) {
    struct sigaction action;
    keep_count = count;
    bool was_suspended = get(&action);
    if (discards(&action) && was_suspended != (count > 0)) set(action);
    return discards(&action);
}

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void release_lock(void) {
    pthread_mutex_unlock(&lock);
}

bool edo__sigchld_hold(void) {
    take_lock();
    bool is_suspended = set_keep_count(keep_count + 1);
    release_lock();
    return is_suspended;
}

bool edo__sigchld_release(void) {
    take_lock();
    assert(keep_count > 0);
    bool is_back = set_keep_count(keep_count - 1) && keep_count == 0;
    release_lock();
    return is_back;
}

bool edo__sigchld_suspended(void) {
    take_lock();
    bool is_suspended = get(&(struct sigaction){0});
    release_lock();
    return is_suspended;
}

void edo__set_signal_action(int number, const struct sigaction *action, struct sigaction *before) {
    if (number != SIGCHLD) {
        set_action(number, action, before);
        return;
    }
    take_lock();
    if (before) get(before);
    set(*action);
    release_lock();
}

/* A fork has none of our children. */
static void after_fork_in_child(void) {
    if (keep_count) set_keep_count(0);
    release_lock();
}

__attribute__((constructor(101))) static void watch_forks(void) {
    pthread_atfork(take_lock, release_lock, after_fork_in_child);
}
