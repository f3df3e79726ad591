/* What the one-way and the two-way copy share. */
#ifndef EDO_RUNTIME_BUFFERED_COPY_H
#define EDO_RUNTIME_BUFFERED_COPY_H

#include "runtime/buffered/buffer.h"

#include <edo/copy.h>

/* Checks the options, which may be NULL, and applies the defaults. The caller unrefs *pool. */
int edo__copy_options(const edo_copy_options *options, edo_buffer_pool **pool,
                      edo_duration *idle_timeout);

/* Flushes a layer, which may still hold the last bytes while the caller's run is about to end.
 * Stores whether it was idle_at, and not the caller's deadline, that cut this short. */
int edo__copy_flush(edo_stream *stream, edo_instant idle_at, bool *idle);

#endif
