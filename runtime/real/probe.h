/* Takes the backtrace of a task that another thread is running. */
#ifndef EDO_RUNTIME_REAL_PROBE_H
#define EDO_RUNTIME_REAL_PROBE_H

#include "runtime/insight.h"

/* The inspector's trace_running. */
int edo__probe(struct edo__host *host, const edo_task *task, const struct edo__stack *stack,
               bool insistent, struct edo__unwinder *unwinder, struct edo__backtrace *out);

#endif
