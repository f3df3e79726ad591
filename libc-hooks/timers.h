/* The timers of a node's process. A call gives a result or a negative errno. */
#ifndef EDO_LIBC_HOOKS_TIMERS_H
#define EDO_LIBC_HOOKS_TIMERS_H

#include "libc-hooks/signals.h"

/* In nanoseconds. A value of 0 disarms. */
struct edo__timer_setting {
    int64_t value, interval;
    bool is_absolute, cancels_on_set;
};

/* Those that set a timer store what it had left in `old`, and without a setting do only that. */
struct edo__timer_hooks {
    void (*set_itimer)(int which, const struct edo__timer_setting *setting,
                       struct edo__timer_setting *old);
    /* Gives an id. With the number 0 it sends no signal, and without a value it sends the id.
     * `thread` is as for a signal. */
    int (*create)(enum edo__hooked_clock clock, int number, const union sigval *value, int thread);
    int (*set)(intptr_t id, const struct edo__timer_setting *setting,
               struct edo__timer_setting *old);
    int (*overrun)(intptr_t id);
    int (*destroy)(intptr_t id);
    int (*timerfd_create)(enum edo__hooked_clock clock, int flags);
    int (*timerfd_set)(int descriptor, const struct edo__timer_setting *setting,
                       struct edo__timer_setting *old);
};

/* In clock.c. False for an id that names no clock. */
bool edo__classify_clock(clockid_t id, enum edo__hooked_clock *clock);

#endif
