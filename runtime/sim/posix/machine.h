/* A node as a machine: its size, and what its kernel records for a boot. */
#ifndef EDO_RUNTIME_SIM_POSIX_MACHINE_H
#define EDO_RUNTIME_SIM_POSIX_MACHINE_H

#include "libc-hooks/machine.h"
#include "runtime/sim/core/world.h"

struct edo__boot_settings {
    edo_instant began; /* on the node's clock */
    struct edo__process_settings process;
    struct edo__thread_settings *workers; /* by number, with the pool's threads; zero until used */
    size_t capacity;
};

extern const struct edo__machine_hooks edo__sim_machine_hooks;

void edo__boot_settings_reset(edo_node *node);
void edo__credentials_drop(edo_node *node); /* it is root again */

#endif
