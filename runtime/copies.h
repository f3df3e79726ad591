/* A set that keeps one copy of equal runs of bytes, so that they can be compared by address. */
#ifndef EDO_RUNTIME_COPIES_H
#define EDO_RUNTIME_COPIES_H

#include "runtime/base.h"

struct edo__copy {
    struct edo__copy *next;    /* in its bucket */
    struct edo__copy *derived; /* the caller's, and NULL at first */
    size_t size;
    size_t order; /* in which the copies were made */
    uintptr_t bytes[];
};

struct edo__copies {
    struct edo__copy **buckets;
    size_t bucket_count, count;
};

/* These give false or NULL without memory. */
bool edo__copies_init(struct edo__copies *copies, size_t bucket_count);
struct edo__copy *edo__copies_keep(struct edo__copies *copies, const void *bytes, size_t size);

/* Accepts a zeroed set too. */
void edo__copies_free(struct edo__copies *copies);

#endif
