/* Closes files on a pool thread, for the last unref, which cannot wait. The close of a remote file
 * may ask its server, and that of a removed one frees its pages and blocks, at 0.2 ms for each MiB.
 */
#ifndef EDO_RUNTIME_REAL_CLOSER_H
#define EDO_RUNTIME_REAL_CLOSER_H

#include "runtime/real/mailbox.h"
#include "runtime/real/pool.h"

#include <pthread.h>

struct edo__closer {
    struct edo__pool *pool;
    struct edo__job job;
    struct edo__mailbox files;
    atomic_bool job_queued;
    atomic_uint pending;  /* files that are not closed yet */
    pthread_mutex_t lock; /* held while closing */
};

void edo__closer_init(struct edo__closer *closer, struct edo__pool *pool);
/* Closes what is left. It comes before the pool's close, and the closer must outlast that. */
void edo__closer_stop(struct edo__closer *closer);

/* Takes the descriptor over. Without memory or a thread it closes it at once. */
void edo__closer_add(struct edo__closer *closer, int descriptor);

/* Blocks until every file that was added before is closed. */
void edo__closer_flush(struct edo__closer *closer);

static inline bool edo__closer_busy(struct edo__closer *closer) {
    return atomic_load(&closer->pending) > 0;
}

#endif
