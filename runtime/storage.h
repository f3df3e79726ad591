/* What the file and directory calls share. */
#ifndef EDO_RUNTIME_STORAGE_H
#define EDO_RUNTIME_STORAGE_H

#include "runtime/io.h"

/* Begins a storage call: the only moment at which it sees an abort or the deadline. */
static inline int edo__storage_enter(edo_task *self) {
    if (self->blocking) return -EPERM;
    int rc = edo__enter(self);
    if (rc == 0 && self->deadline != EDO_FOREVER && edo_now() >= self->deadline) return -ETIME;
    return rc;
}

/* Runs one entry of the storage provider to its end, and yields its result. */
#define EDO__STORAGE_ONCE(self, entry, ...)                                               \
    __extension__({                                                                       \
        struct edo__io io;                                                                \
        ssize_t submitted = EDO__CALL((self)->runtime->providers.storage, entry,          \
                                      edo__io_begin(&io, self), __VA_ARGS__);             \
        submitted == EDO_PENDING ? edo__io_await(&io, "the disk to " #entry) : submitted; \
    })

/* The same, and again if a signal interrupted it. */
#define EDO__STORAGE(self, entry, ...)                            \
    __extension__({                                               \
        ssize_t outcome = 0;                                      \
        do outcome = EDO__STORAGE_ONCE(self, entry, __VA_ARGS__); \
        while (EDO__UNLIKELY(outcome == -EINTR));                 \
        outcome;                                                  \
    })

#endif
