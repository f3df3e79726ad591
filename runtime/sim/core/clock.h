/* Virtual time: the true clock, which only this module moves, and the events that wait for it. */
#ifndef EDO_RUNTIME_SIM_CORE_CLOCK_H
#define EDO_RUNTIME_SIM_CORE_CLOCK_H

#include "runtime/sim/core/world.h"

/* Zero all but `fire` before the first use. Events of one instant fire in the order of their
 * scheduling. */
struct edo__event {
    void (*fire)(struct edo__event *event); /* called between steps */
    uint32_t heap_index;                    /* in its heap, from 1; 0 if it is not scheduled */
    uint8_t heap;
    bool background; /* a run with only such events left is deadlocked */
};

void edo__clock_begin(void);

/* Moves the event if it is scheduled already. EDO_FOREVER cancels it, and a past time means now. */
void edo__event_at(struct edo__event *event, edo_instant at);
void edo__event_remove(struct edo__event *event); /* which is scheduled */

static inline void edo__event_cancel(struct edo__event *event) {
    if (event->heap_index) edo__event_remove(event);
}

static inline void edo__event_after(struct edo__event *event, edo_duration delay) {
    edo__event_at(event, edo__add_saturating(edo__world.now, delay));
}

extern edo_instant edo__next_event_at; /* or EDO_FOREVER */

static inline bool edo__events_due(void) {
    return edo__next_event_at <= edo__world.now && edo__next_event_at != EDO_FOREVER;
}

void edo__events_fire(void); /* all that are due */

/* Jumps to the next event. False if none is left but background ones. */
bool edo__clock_advance(void);

/* Counts a step or a clock read. After 10,000 at one instant the clock advances by 1 ms, so that a
 * busy loop which waits for time to pass ends. */
void edo__clock_tick(void);

/* A task spins once the clock has advanced in that way and the task has not waited since. Its work
 * then costs about as much time as in production, a tick being 100 ns. When it has spun for a
 * second the run fails, unless it is a job or a thread. */
struct edo__spin {
    edo_duration lasted;
    edo_duration seen; /* the sum of all such advances at its last tick, plus 1; 0 after a wait */
    uint64_t own_ticks;
};

enum {
    EDO__YIELD_TICKS = 4,
    EDO__SYSTEM_CALL_TICKS = 8,
    EDO__SLICE_TICKS = 64, /* for the 128 calls before a forced yield, or the end of a slice */
    EDO__ACCESS_SLICE_TICKS = 1000, /* for a slice of plain accesses, some 64,000 of them */
};

/* The running task has done work that costs so many ticks if it spins, and otherwise none. */
void edo__clock_spin(unsigned ticks);

static inline void edo__clock_system_call(void) {
    edo__clock_tick();
    edo__clock_spin(EDO__SYSTEM_CALL_TICKS);
}

#endif
