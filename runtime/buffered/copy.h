/* What the one-way and the two-way copy share. */
#ifndef EDO_RUNTIME_BUFFERED_COPY_H
#define EDO_RUNTIME_BUFFERED_COPY_H

#include "runtime/buffered/buffer.h"

#include <edo/copy.h>

/* Checks the options, which may be NULL, and applies the defaults. The caller unrefs *pool. */
int edo__copy_options(const edo_copy_options *options, edo_buffer_pool **pool,
                      edo_duration *idle_timeout);

#endif
