/* A clock that leaps at each reading. A worker that spins for a time thus gives up at once, and the
 * counts hold the work of falling asleep, but not of waiting. */
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LEAP = 200000, SECOND = 1000000000 };

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now) {
    static _Atomic int64_t ahead;
    if (syscall(SYS_clock_gettime, clock, now) != 0) return -1;
    if (clock != CLOCK_MONOTONIC) return 0;
    int64_t nanoseconds = now->tv_nsec + atomic_fetch_add(&ahead, LEAP);
    now->tv_sec += nanoseconds / SECOND;
    now->tv_nsec = nanoseconds % SECOND;
    return 0;
}
