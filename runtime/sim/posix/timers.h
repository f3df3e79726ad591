/* A boot's timers: those that send signals, and those that are read through a descriptor. */
#ifndef EDO_RUNTIME_SIM_POSIX_TIMERS_H
#define EDO_RUNTIME_SIM_POSIX_TIMERS_H

#include "libc-hooks/timers.h"
#include "runtime/sim/core/node.h"

/* As in Linux, one that repeats is armed again only when its expiries are collected. So a timer
 * that nobody heeds costs nothing, and hides no deadlock. */
struct edo__interval_timer {
    struct edo__node_timer base;
    edo_duration interval; /* or 0 */
    enum { EDO__DISARMED, EDO__ARMED, EDO__EXPIRED } state;
    void (*expired)(struct edo__interval_timer *timer); /* called between steps */
};

extern const struct edo__timer_hooks edo__sim_timer_hooks;

/* ---- timers.c ---- */

/* Of the running node. It has stopped once it is set to 0. */
void edo__interval_timer_set(struct edo__interval_timer *timer, enum edo__hooked_clock clock,
                             const struct edo__timer_setting *setting);
struct edo__timer_setting edo__interval_timer_get(const struct edo__interval_timer *timer);
uint64_t edo__interval_timer_collect(struct edo__interval_timer *timer); /* counts its expiries */

/* Collects from the timer that has sent the signal, if one has, and fills in the overrun. */
void edo__timers_signal_taken(edo_node *node, siginfo_t *info);
void edo__timers_resume(edo_node *node, int number); /* whose signal was ignored so far */
void edo__timers_end(edo_node *node);

/* ---- timerfd.c ---- */

int edo__timerfd_create(enum edo__hooked_clock clock, int flags);
int edo__timerfd_set(int descriptor, const struct edo__timer_setting *setting,
                     struct edo__timer_setting *old);

#endif
