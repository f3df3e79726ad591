/* Faults that the program itself offers: buggify sites, knobs, and a workload's swarm. */
#include "runtime/sim/fault/buggify.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/fault/kind.h"
#include "runtime/sim/fault/site.h"
#include "runtime/task/random.h"

#include <stdio.h>
#include <string.h>

enum { ACTIVE_ONE_IN = 4, WEIGHT_DOUBLINGS = 4 };

static void format_location(struct edo__site *state, const edo_check_site *site) {
    size_t size = strlen(site->file) + EDO__NUMBER_SIZE;
    state->location = edo__sim_alloc(size);
    (void)snprintf(state->location, size, "%s:%d", site->file, site->line);
}

/* A site's first draw also decides, with its low bits, whether the site is active. */
static bool draw_for_site(struct edo__site *state, const struct edo__call *call, double probability,
                          unsigned active_one_in) {
    double rate = edo__fault_schedule_rate(EDO_INJECT_BUGGIFY);
    if (rate < 0 && !(edo__world.plan->faults & EDO_FAULT_BUGGIFY)) return false;
    uint64_t bits = edo__draw("buggify", 0);
    if (!state->known) state->active = bits % active_one_in == 0;
    bool enabled = rate >= 0 || (state->active && edo__fault_schedule_enables(EDO_INJECT_BUGGIFY));
    return enabled && edo__fraction_of(bits) < (rate >= 0 ? rate : probability) &&
           (!edo__faults_stopped || call->unstoppable) && !edo__world.plan->script &&
           edo__fault_schedule_aims_at(EDO_INJECT_BUGGIFY, call);
}

static bool strikes(struct edo__site *state, struct edo__call call, double probability,
                    unsigned active_one_in) {
    edo_node *node = call.node;
    EDO__COUNT_WORK(BUGGIFY, 1);
    edo__fault_count_call(node);
    bool by_chance = draw_for_site(state, &call, probability, active_one_in);
    state->known = true;
    if (edo__fault_strike_pending(&call)) return true;
    if (by_chance)
        edo__fault_record(&(edo_fault){EDO_INJECT_BUGGIFY, EDO_AT_BUGGIFY, .node = node->name,
                                       .path = call.path,
                                       .skip = edo__node_faults(node)->calls.count - 1});
    return by_chance;
}

static bool fires(const edo_check_site *site, struct edo__site *state, double probability) {
    if (!state->location) format_location(state, site);
    struct edo__call call = {EDO_AT_BUGGIFY, edo__world.node, .path = state->location,
                             .unstoppable = site->kind == EDO_CHECK_KNOB};
    return strikes(state, call, probability, ACTIVE_ONE_IN);
}

/* All waits share one site, which is active in twice as many seeds as the program's are. The wait
 * after a spurious wake-up is spared, or at a rate of 1 a loop would never sleep. */
bool edo__wakes_spuriously(void) {
    static const edo_check_site site = {.kind = EDO_CHECK_BUGGIFY};
    struct edo__sim_task *sim_task = edo__world.sim_task;
    assert(sim_task);
    if (sim_task->woke_spuriously) return sim_task->woke_spuriously = false;
    if (!edo__faults_watching) {
        edo__fault_count_call(edo__world.node);
        return false;
    }
    struct edo__call call = {EDO_AT_BUGGIFY, edo__world.node,
                             .path = "pthread_cond_wait:spurious-wakeup"};
    return sim_task->woke_spuriously = strikes(edo__site_of(&site), call, 0.5, ACTIVE_ONE_IN / 2);
}

bool edo_sim_buggify(const edo_check_site *site, double probability) {
    if (!edo__simulating) return false;
    if (site->kind == EDO_CHECK_KNOB) {
        struct edo__site *state = edo__site_of(site);
        if (!state->known) state->active = fires(site, state, 1);
        return state->active;
    }
    if (edo__faults_watching) return fires(site, edo__site_of(site), probability);
    edo__fault_count_call(edo__world.node);
    return false;
}

/* The first word is the count, and the others are running totals of the weights. */
int edo_sim_swarm_init(edo_swarm *swarm, unsigned count) {
    if (!swarm || count == 0 || count > EDO_MAX_OPERATIONS) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    uint32_t *totals = swarm->internal + 1;
    uint32_t total = 0;
    for (unsigned i = 0; i < count; i++) {
        uint64_t choice = edo__choose("swarm weight", 2 * WEIGHT_DOUBLINGS);
        totals[i] = total += choice < WEIGHT_DOUBLINGS ? 1U << choice : 0;
    }
    if (total == 0) {
        for (uint64_t i = edo__choose("swarm survivor", count); i < count; i++) totals[i] = 1;
    }
    swarm->internal[0] = count;
    return 0;
}

unsigned edo_sim_swarm_pick(const edo_swarm *swarm) {
    if (!edo__simulating || !swarm || swarm->internal[0] - 1 >= EDO_MAX_OPERATIONS) return 0;
    const uint32_t *totals = swarm->internal + 1;
    uint64_t choice = edo__choose("swarm pick", totals[swarm->internal[0] - 1]);
    unsigned operation = 0;
    while (operation + 1 < swarm->internal[0] && totals[operation] <= choice) operation++;
    return operation;
}
