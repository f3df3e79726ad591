/* What the hooks for locks, waits and threads have in common. */
#ifndef EDO_LIBC_HOOKS_SYNC_H
#define EDO_LIBC_HOOKS_SYNC_H

#include "libc-hooks/locks.h"

#include <threads.h>

static inline void edo__sync_call_ends(struct edo__sync_call *const *call) {
    edo__hooks->locks->end(*call);
}

/* In a run: makes the rest of the block a call that synchronises, and declares `call`. */
#define SYNC_CALL_FROM(its_name, its_caller)                                          \
    __attribute__((cleanup(edo__sync_call_ends))) struct edo__sync_call *const call = \
        &(struct edo__sync_call){.name = (its_name), .caller = (its_caller)};         \
    edo__hooks->locks->begin(call)
#define SYNC_CALL(name) SYNC_CALL_FROM(#name, __builtin_return_address(0))

/* Inside a run the hook is such a call, and gives `simulated`. */
#define SYNC_HOOK(binding, name, parameters, arguments, simulated) \
    HOOK(binding, int, name, EDO__UNWRAP parameters) {             \
        if (!edo__hooks) return REAL(name)(EDO__UNWRAP arguments); \
        SYNC_CALL(name);                                           \
        return (simulated);                                        \
    }

static inline void edo__forget_object(const char *name, const void *caller, const void *object) {
    edo__hooks->locks->forget(&(struct edo__sync_call){.name = name, .caller = caller}, object);
}

/* Makes or destroys `object`. A block may be freed while it is locked, and its memory become a new
 * lock. */
#define FORGETTING_HOOK(binding, name, parameters, arguments)                           \
    HOOK(binding, int, name, EDO__UNWRAP parameters) {                                  \
        if (edo__hooks) edo__forget_object(#name, __builtin_return_address(0), object); \
        return REAL(name)(EDO__UNWRAP arguments);                                       \
    }

/* Converts a pthread call's absolute time, or NULL for none. False if the call is to give EINVAL.
 */
bool edo__abstime_to_deadline(clockid_t clock, const struct timespec *time, int64_t *deadline);

/* Of a pthread_mutex_t or an mtx_t. */
enum edo__lock_mode edo__mutex_mode(const void *mutex);

/* What a C11 call returns for an error number. */
int edo__thrd_result(int error);

#endif
