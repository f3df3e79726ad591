/* Refuses a node descriptors, ports, tasks and memory. */
#include "runtime/sim/fault/kind.h"

/* A process that has just started has room for what it needs first, and may give up if it has not.
 * One that is never idle is taken to have started after so many requests. */
enum { START_UP_REQUESTS = 16 };

static bool starts_up(const edo_node *node) {
    return node->starts_up && edo__node_faults(node)->requests_in_boot <= START_UP_REQUESTS;
}

bool edo__shortage_strikes(edo_node *node, enum edo__scarce what) {
    static_assert(EDO_AT_ALLOCATION - EDO_AT_DESCRIPTOR == EDO__MEMORY, "in the same order");
    static_assert(EDO_INJECT_FAILED_ALLOCATION - EDO_INJECT_NO_DESCRIPTORS == EDO__MEMORY, "too");
    edo_fault_kind kind = (edo_fault_kind)(EDO_INJECT_NO_DESCRIPTORS + what);
    struct edo__node_faults *state = edo__node_faults(node);
    struct edo__call call = {(edo_fault_moment)(EDO_AT_DESCRIPTOR + what), .node = node};
    edo__count_call(edo__count_of(&call));
    if (what != EDO__MEMORY && state->requests_in_boot <= START_UP_REQUESTS)
        state->requests_in_boot++;
    if (state->active[kind]) return true;
    if (edo__list_empty(&edo__faults_by_call) && !edo__fault_schedule_enables(kind) &&
        edo__fault_schedule_rate(kind) <= 0)
        return false;
    /* Whoever asks for allocations to fail means those of the start too. */
    call.starts_up = what != EDO__MEMORY && starts_up(node);
    return edo__fault_strike_call(&call) || state->active[kind];
}
