/* Between libc's times and the simulator's nanoseconds. */
#ifndef EDO_LIBC_HOOKS_TIMESPEC_H
#define EDO_LIBC_HOOKS_TIMESPEC_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define SECOND INT64_C(1000000000)

static inline bool edo__is_normalised(const struct timespec *time) {
    return time->tv_nsec >= 0 && time->tv_nsec < SECOND;
}

/* An absolute time may lie before the clock's zero, but a duration may not be negative. */
static inline bool edo__is_valid_duration(const struct timespec *span) {
    return span->tv_sec >= 0 && edo__is_normalised(span);
}

static inline struct timespec edo__to_timespec(int64_t nanoseconds) {
    return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

/* Saturates at 0 and at INT64_MAX. */
static inline int64_t edo__nanoseconds_of(const struct timespec *time) {
    if (time->tv_sec < 0) return 0;
    return time->tv_sec < INT64_MAX / SECOND ? time->tv_sec * SECOND + time->tv_nsec : INT64_MAX;
}

#endif
