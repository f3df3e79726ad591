/* An edo_signals handle, as the backend that catches signals sees it. */
#ifndef EDO_RUNTIME_IO_SIGNALS_H
#define EDO_RUNTIME_IO_SIGNALS_H

#include "runtime/task/runtime.h"

#include <edo/signal.h>

enum { EDO__LAST_SIGNAL = 64 };

struct edo_signals {
    edo__refs refs;
    struct edo__lock lock;
    bool closed;
    uint64_t wanted, pending;
    struct edo__list waiters;
    edo_runtime *runtime; /* referenced */
    /* A backend that sets this calls edo__signals_notify() in place of edo__signals_deliver(). It
     * gives the signals that have come since its last call, and is called with the lock held. After
     * it has given none, the backend must notify the handle of the next. */
    uint64_t (*collect)(edo_signals *signals);
    union { /* the backend's */
        struct {
            struct edo__list link;
            uint64_t seen[EDO__LAST_SIGNAL + 1];
        };
        int number;
    };
};

static inline uint64_t edo__signal_bit(int number) {
    assert(number >= 1);
    assert(number <= EDO__LAST_SIGNAL);
    return UINT64_C(1) << (number - 1);
}

/* As edo_signals_new, from any thread of a run that is under way. */
int edo__signals_new(edo_signals **out, edo_runtime *runtime, const int *numbers, size_t count);

/* False if the handle does not want that one. */
bool edo__signals_deliver(edo_signals *signals, int number);

/* Collects signals for the handle's waiters, if it has any. */
void edo__signals_notify(edo_signals *signals);

#endif
