/* What the hooks for locks, waits and threads have in common. */
#ifndef EDO_LIBC_HOOKS_SYNC_H
#define EDO_LIBC_HOOKS_SYNC_H

#include "libc-hooks/locks.h"

#include <threads.h>

/* False for a clock or a time that the calls refuse. With no time there is no limit. */
bool edo__limit_of(clockid_t clock, const struct timespec *time, int64_t *limit);

/* Of a pthread_mutex_t or an mtx_t. */
enum edo__lock_mode edo__mode_of(const void *mutex);

/* What a C11 call returns for an error number. */
int edo__thrd_result(int error);

#endif
