/* For the calls that reach past the providers to the host, and so cannot be simulated. */
#ifndef EDO_RUNTIME_HOST_H
#define EDO_RUNTIME_HOST_H

#include "runtime/runtime.h"

/* Begins the named call. Fails a simulated run; -EPERM off a worker. */
static inline int edo__host_enter(const edo_task *self, const char *call) {
    const struct edo__backend *backend = self->runtime->backend;
    if (backend && backend->refuse) backend->refuse(call);
    return self->blocking ? -EPERM : 0;
}

#endif
