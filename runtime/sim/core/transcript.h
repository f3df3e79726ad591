/* What explains a divergence: where a run was at each draw, and what it wrote. A first run writes
 * that down, and a second one compares. It costs time and memory, so only a seed that has diverged
 * is run again with one. Call these only if the plan has a transcript. */
#ifndef EDO_RUNTIME_SIM_CORE_TRANSCRIPT_H
#define EDO_RUNTIME_SIM_CORE_TRANSCRIPT_H

#include "runtime/sim/core/world.h"

#include <sys/uio.h>

#define EDO__TRANSCRIBING EDO__UNLIKELY(edo__world.plan->transcript)

void edo__transcript_begin(void);
void edo__transcript_end(void);

void edo__transcript_draw(void);

/* `sim_task` is NULL between steps. `what` reads like "wrote to /data/log". */
void edo__transcript_transfer(const struct edo__sim_task *sim_task, const char *what,
                              const struct iovec *parts, size_t count);
void edo__transcript_log(const char *text);

/* In a second run that diverges at the last draw. */
void edo__transcript_describe(struct edo__divergence *divergence);

#endif
