/* The heap's surplus: memory that edo has freed, and mimalloc still holds.
 *
 * mimalloc gives memory back only in passing, as a thread allocates and frees, and cannot say how
 * much it holds. So edo counts its blocks. When their sum has stayed well below its peak for a
 * whole window, a purge is announced, and each thread that has had a share in the peak makes one.
 * The heap is the process's, so all runs share this state. */
#ifndef EDO_RUNTIME_REAL_SURPLUS_H
#define EDO_RUNTIME_REAL_SURPLUS_H

#include "runtime/util/base.h"

/* Memory is kept for at least this long after its last use. */
#define EDO__TRIM_WINDOW EDO_SEC(3)

enum { EDO__SURPLUS_BATCH = 256 << 10 };

/* What this thread has allocated, less what it has freed, and not yet reported. */
extern EDO__THREAD_LOCAL ptrdiff_t edo__unreported_bytes;

__attribute__((cold)) void edo__surplus_report(void);

static inline void edo__surplus_count(ptrdiff_t bytes) {
    edo__unreported_bytes += bytes;
    if (EDO__UNLIKELY(bytes > 0 ? edo__unreported_bytes > EDO__SURPLUS_BATCH
                                : edo__unreported_bytes < -EDO__SURPLUS_BATCH))
        edo__surplus_report();
}

/* When edo__surplus_review() is due, or 0 while there is no surplus. */
edo_instant edo__surplus_due(void);

/* Ends the window if it is due. True if that has announced a purge. */
bool edo__surplus_review(edo_instant now);

/* These three concern the calling thread. A step takes some microseconds, unless mimalloc adds work
 * of its own. A thread that stops making steps must cancel. */
bool edo__purge_pending(void);
void edo__purge_step(void);
void edo__purge_cancel(void);

#endif
