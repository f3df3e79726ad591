/* An operation that a provider may finish later. */
#ifndef EDO_PROVIDER_OP_H
#define EDO_PROVIDER_OP_H

#include <edo/base.h>

/* An entry that takes an edo_op returns its result at once, or EDO_PENDING. In that case the
 * provider calls complete exactly once, later, while the calling task is not running. That is on
 * the task's thread, or if it is migratable on any worker's. The op and everything passed with it
 * stay valid until then. Results are those of the system call of the same name: a count, a socket's
 * or file's number, 0 or a negative errno. */
typedef struct edo_op {
    void (*complete)(struct edo_op *op, ssize_t result);
    void *backend[15]; /* the provider's, while the operation is pending */
} edo_op;

/* The result of an entry that will complete its op later. It is no errno. */
#define EDO_PENDING (-65536)

#endif
