/* Finds out from the stack whom an allocation serves, and where in the program it was made.
 *
 * A `caller` is the return address of an allocator's call that is under way. */
#ifndef EDO_RUNTIME_SIM_CORE_ALLOCATION_SITE_H
#define EDO_RUNTIME_SIM_CORE_ALLOCATION_SITE_H

#include "runtime/sim/core/plan.h"

enum edo__allocation_kind {
    EDO__INTERNAL,   /* to libc or the loader, which keep it for the process and not for a node */
    EDO__INFALLIBLE, /* the node's, but a failure could harm other nodes, or crash libc */
    EDO__FALLIBLE,
};

void edo__allocation_sites_begin(void);

/* For a caller in a library. The executable's are fallible. */
enum edo__allocation_kind edo__allocation_kind_of(const void *caller);

/* The innermost frames in the program's code. It lasts as long as the run. */
struct edo__allocation_site *edo__allocation_site_of(const void *caller);
/* The same for a call that is over, so with that one frame. Accepts NULL. */
struct edo__allocation_site *edo__allocation_site_at(const void *caller);

/* For a failure: tell of each block, and then take the sites that hold the most. */
void edo__allocation_site_holds(struct edo__allocation_site *site, uint64_t bytes);
void edo__allocation_sites_report(struct edo__holders *out);

#endif
