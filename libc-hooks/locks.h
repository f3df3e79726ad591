/* Locks and waits between threads. Each call gives 0 or an error number, and leaves errno alone. */
#ifndef EDO_LIBC_HOOKS_LOCKS_H
#define EDO_LIBC_HOOKS_LOCKS_H

#include "libc-hooks/hooks.h"

enum edo__lock_mode {
    EDO__LOCK_NORMAL,
    EDO__LOCK_RECURSIVE,
    EDO__LOCK_CHECKED,
    EDO__LOCK_SPIN,
    EDO__LOCK_READ,
    EDO__LOCK_WRITE,
    EDO__LOCK_ONCE,
};

enum edo__awaited { EDO__A_CONDITION, EDO__A_SEMAPHORE, EDO__A_BARRIER, EDO__A_FUTEX };

/* A time limit is an instant on the monotonic clock, or one of these. */
#define EDO__NO_LIMIT INT64_MAX
#define EDO__NO_WAIT INT64_MIN

#define EDO__ANY_BITS UINT32_MAX

/* Only an object's address is used. The simulator keeps who holds it and who waits. */
struct edo__lock_hooks {
    int (*lock)(const void *object, enum edo__lock_mode mode, int64_t limit);
    int (*unlock)(const void *object, enum edo__lock_mode mode);
    bool (*is_held)(const void *object);
    void (*forget)(const void *object); /* whoever held it no longer does */

    int (*wait)(const void *object, enum edo__awaited what, uint32_t bits, int64_t limit);
    /* Wakes the longest waiters that share a bit with `bits`, and gives their number. */
    int (*wake)(const void *object, uint32_t bits, int most);
    unsigned (*waiting)(const void *object);

    int64_t (*limit_at)(enum edo__hooked_clock clock, int64_t time);
    /* Where a kernel might have let another thread run. */
    void (*preempt)(void);
};

/* In waits.c: futex(2), given syscall's arguments. */
long edo__futex(const long *arg);

#endif
