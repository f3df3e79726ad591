/* The lock around an object's state and wait lists. It is never held across a park.
 *
 * It is a spin lock, because a lock that sleeps needs a second locked instruction to unlock. So a
 * holder makes no system call, calls none of the user's code, and does a bounded amount of work.
 *
 * A holder that must do more first calls edo__begin_long_hold(). Until it unlocks, the lock is then
 * an ordinary mutex: other threads sleep on a futex, and the unlock wakes them. */
#ifndef EDO_RUNTIME_UTIL_LOCK_H
#define EDO_RUNTIME_UTIL_LOCK_H

#include "runtime/util/base.h"

#include <pthread.h>

enum { EDO__HOLD_SHORT, EDO__HOLD_LONG, EDO__HOLD_LONG_CONTENDED };

struct edo__lock {
    atomic_bool held;
    _Atomic uint8_t mode; /* only the holder changes it from or to EDO__HOLD_SHORT */
};

/* For assertions: whether some thread holds the lock. Relaxed: a holder reads its own store. */
static inline bool edo__lock_held(const struct edo__lock *lock) {
    return atomic_load_explicit(&lock->held, memory_order_relaxed);
}

/* For the holder. */
static inline bool edo__is_long_hold(const struct edo__lock *lock) {
    return atomic_load_explicit(&lock->mode, memory_order_relaxed) != EDO__HOLD_SHORT;
}

/* For assertions: how many locks this thread holds, long holds aside. Always 0 with NDEBUG. These
 * are out of line because a compiler may keep a thread-local's address while a task migrates. */
int edo__spin_locks_held(void);
void edo__spin_locks_add(int change);

static inline void edo__count_spin_lock(int change) {
#ifndef NDEBUG
    edo__spin_locks_add(change);
#endif
}

static inline void edo__cpu_relax(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
}

/* One pause in a loop that polls for another thread's progress; attempt counts from 0. */
void edo__back_off(unsigned attempt);

void edo__lock_contended(struct edo__lock *lock);

static inline void edo__lock(struct edo__lock *lock) {
    if (edo__single_threaded()) {
        assert(!edo__lock_held(lock));
        /* It is still marked, since the holder may start a thread. */
        atomic_store_explicit(&lock->held, true, memory_order_relaxed);
    } else if (EDO__UNLIKELY(atomic_exchange_explicit(&lock->held, true, memory_order_acquire))) {
        edo__lock_contended(lock);
    }
    edo__count_spin_lock(1);
}

static inline void edo__unlock(struct edo__lock *lock) {
    assert(edo__lock_held(lock));
    assert(!edo__is_long_hold(lock));
    edo__count_spin_lock(-1);
    /* Release: pairs with the acquire in edo__lock(). */
    atomic_store_explicit(&lock->held, false, memory_order_release);
}

/* Called by the holder, any number of times. It must then unlock with edo__unlock_long(). */
static inline void edo__begin_long_hold(struct edo__lock *lock) {
    assert(edo__lock_held(lock));
    if (edo__is_long_hold(lock)) return;
    /* Relaxed: a thread that does not see it yet spins a little longer. */
    atomic_store_explicit(&lock->mode, EDO__HOLD_LONG, memory_order_relaxed);
    edo__count_spin_lock(-1);
}

static inline void edo__lock_long(struct edo__lock *lock) {
    edo__lock(lock);
    edo__begin_long_hold(lock);
}

void edo__end_long_hold(struct edo__lock *lock);

/* Unlocks after a hold that may have become a long one. */
static inline void edo__unlock_long(struct edo__lock *lock) {
    if (EDO__UNLIKELY(edo__is_long_hold(lock)))
        edo__end_long_hold(lock);
    else
        edo__unlock(lock);
}

/* Locks a mutex that is edo's own affair. To the simulator's race check, a trylock from edo orders
 * nothing: the program may not rely on it. */
static inline void edo__lock_mutex(pthread_mutex_t *mutex) {
    if (pthread_mutex_trylock(mutex) != 0) pthread_mutex_lock(mutex);
}

#endif
