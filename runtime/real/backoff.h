/* Exponential back-off for a thread that spins before it sleeps. After n spins in a row that found
 * nothing, the next 2^n - 1 are skipped, so a quiet service pays for few. */
#ifndef EDO_RUNTIME_REAL_BACKOFF_H
#define EDO_RUNTIME_REAL_BACKOFF_H

#include "runtime/util/base.h"

enum { EDO__BACKOFF_MAX_FAILURES = 7 };

struct edo__backoff {
    unsigned failures, skips;
};

/* Whether to skip this spin. */
static inline bool edo__backoff_skip(struct edo__backoff *backoff) {
    if (backoff->skips == 0) return false;
    backoff->skips--;
    return true;
}

static inline void edo__backoff_record(struct edo__backoff *backoff, bool found) {
    assert(backoff->skips == 0);
    backoff->failures = found ? 0 : EDO__MIN(backoff->failures + 1, EDO__BACKOFF_MAX_FAILURES);
    backoff->skips = (1U << backoff->failures) - 1;
}

#endif
