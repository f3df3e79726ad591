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
    union {               /* the backend's */
        struct edo__list link;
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

#endif
