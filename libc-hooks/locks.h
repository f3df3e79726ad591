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

enum edo__wait_object {
    EDO__WAIT_CONDITION,
    EDO__WAIT_SEMAPHORE,
    EDO__WAIT_BARRIER,
    EDO__WAIT_FUTEX
};

/* A deadline is an instant on the monotonic clock, or one of these. */
#define EDO__NO_DEADLINE INT64_MAX
#define EDO__NO_WAIT INT64_MIN

#define EDO__ANY_BITS UINT32_MAX

/* A call of libc's that synchronises. */
struct edo__sync_call {
    const char *name;
    const void *caller;
    /* The simulator sets these. */
    bool by_program; /* and not by edo, or by a library whose state all nodes share */
    bool has_points;
};

/* Only an object's address is used. The simulator keeps who holds it and who waits. */
struct edo__lock_hooks {
    /* Around every such call. Another worker or thread may run at each, and errno is kept. */
    void (*begin)(struct edo__sync_call *call);
    void (*end)(struct edo__sync_call *call);
    /* After a try has failed: its caller may be in a loop, so others run and time passes. */
    void (*back_off)(const struct edo__sync_call *call);

    int (*lock)(const struct edo__sync_call *call, const void *object, enum edo__lock_mode mode,
                int64_t deadline);
    int (*unlock)(const struct edo__sync_call *call, const void *object, enum edo__lock_mode mode);
    bool (*is_held)(const void *object);
    /* The object is made or destroyed: nobody holds it, and it orders nothing. */
    void (*forget)(const struct edo__sync_call *call, const void *object);

    /* What the caller did before a release happens before what follows an acquire of that address.
     * lock and unlock do this themselves; wait and wake order nothing. */
    void (*release)(const void *object);
    void (*acquire)(const void *object);

    /* On a semaphore or a futex, a signal makes it give EINTR, or ERESTART for another try. */
    int (*wait)(const struct edo__sync_call *call, const void *object, enum edo__wait_object what,
                uint32_t bits, int64_t deadline);
    /* As FUTEX_WAKE_BITSET: wakes the oldest waiters that share a bit with `bits`, and counts them.
     */
    int (*wake)(const void *object, uint32_t bits, int max_woken);
    unsigned (*waiting)(const void *object);

    int64_t (*to_monotonic)(enum edo__hooked_clock clock, int64_t time);
};

/* A second address by which an object orders, and that forget also covers. */
static inline const void *edo__second_name(const void *object) {
    return (const char *)object + 1;
}

/* In waits.c: futex(2), given syscall's return address and arguments. */
long edo__futex(const void *caller, const long *arg);

#endif
