/* Decides at each preemption point whether a stall strikes, there or some accesses later. */
#include "runtime/sim/core/stall.h"

#include "runtime/sim/core/libraries.h"
#include "runtime/sim/fault/describe.h"
#include "runtime/sim/fault/kind.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SITE_NAME_SIZE = 112, SMALLEST_PAGE = 4096 };

static struct planned {
    edo_fault fault; /* of no kind once it is called off */
    char site[SITE_NAME_SIZE];
} planned;

/* Leaving other faults out of a story moves a stall's time, and it then waits for this site. */
static const char *site_name(const struct edo__point_site *place, char name[SITE_NAME_SIZE]) {
    struct edo__segment segment = {.base = place->where, .path = ""};
    edo__find_segment(place->where, &segment);
    (void)snprintf(name, SITE_NAME_SIZE, "%" PRIu64 "@%.64s+%#" PRIxPTR, edo__current->id,
                   *segment.path ? basename(segment.path) : "program",
                   (uintptr_t)place->where - (uintptr_t)segment.base);
    return name;
}

bool edo__is_site(const char *name, const struct edo__point_site *place) {
    const char *offset = strrchr(name, '+');
    return offset && (strtoull(offset, NULL, 16) - (uintptr_t)place->where) % SMALLEST_PAGE == 0 &&
           strcmp(name, site_name(place, (char[SITE_NAME_SIZE]){0})) == 0;
}

static bool can_stall(const edo_node *node) {
    const struct edo__list *tasks = &node->domain.tasks;
    return !node->is_workload && tasks->next != tasks->prev;
}

/* Under a script the schedule still draws, so that the run's other draws stay in place. */
EDO__OUTLINED bool choose(const struct edo__point_site *place, uint64_t *accesses, bool draws) {
    edo_node *node = edo__world.node;
    if (!can_stall(node)) return false;
    const struct edo__call call = {place->point == EDO__AFTER_CALL ? EDO_AT_RETURN : EDO_AT_CALL,
                                   node, .path = place->call, .place = place};
    edo_fault *fault = &planned.fault;
    bool automatic = draws && edo__fault_schedule_stall(&call, fault) && !edo__world.plan->script;
    const struct edo__probe *probe = &edo__world.plan->probe;
    if (place->is_probed && probe->duration && !edo__faults_stopped)
        *fault = (edo_fault){EDO_INJECT_STALL, .duration = probe->duration,
                             .size = (int64_t)probe->accesses};
    else if (!edo__fault_take_stall(&call, fault) && !automatic)
        return false;
    fault->at = edo__world.now;
    fault->moment = call.moment;
    fault->node = node->name;
    fault->peer = NULL;
    fault->path =
        edo__world.style.steps && !fault->by_hand ? site_name(place, planned.site) : place->call;
    fault->skip = edo__node_faults(node)->points.count - 1;
    *accesses = (uint64_t)fault->size;
    return true;
}

static bool plan(const struct edo__point_site *place, uint64_t *accesses) {
    edo__count_call(&edo__node_faults(edo__world.node)->points);
    bool draws = edo__points_without_stall == 0;
    edo__points_without_stall -= !draws;
    return (draws || place->is_probed || !edo__list_empty(&edo__faults_by_call)) &&
           choose(place, accesses, draws);
}

/* The record names its point by the time, so reads of the clock must not have moved that. */
static void strike(const void *where, bool gives_way) {
    if (!planned.fault.kind || planned.fault.at != edo__world.now) return;
    const edo_fault *fault = edo__fault_record_at(&planned.fault, where);
    edo__stall(fault->duration ? edo__add_saturating(fault->at, fault->duration) : EDO_FOREVER,
               gives_way, fault);
    edo__event_log_fault_over(fault, false);
}

const struct edo__stall_source edo__stall_faults = {plan, strike};

void edo__stall_faults_undo(bool by_hand) {
    if (planned.fault.by_hand == by_hand) planned.fault.kind = EDO_INJECT_ANY;
    edo__stalls_end(by_hand);
}
