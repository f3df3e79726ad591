/* Looks sites up, and notes goals in the verdict. */
#include "runtime/sim/site.h"

#include "runtime/sim/memory.h"

static struct edo__table sites;

void edo__sites_begin(void) {
    sites = (struct edo__table){0};
}

struct edo__site *edo__site_of(const edo_check_site *site) {
    struct edo__entry *entry = edo__table_find(&sites, (uintptr_t)site);
    if (entry) return EDO__CONTAINER(entry, struct edo__site, entry);
    struct edo__site *state = edo__sim_new(sizeof *state);
    edo__table_add(&sites, &state->entry, (uintptr_t)site);
    return state;
}

void edo_sim_goal(const edo_check_site *site, bool met) {
    if (!edo__simulating) return;
    struct edo__verdict *verdict = edo__world.verdict;
    struct edo__site *state = edo__site_of(site);
    if (!state->goal) {
        if (verdict->goal_count == EDO__MAX_GOALS) return;
        state->goal = &verdict->goals[verdict->goal_count++];
        *state->goal = (struct edo__goal){.site = site};
    }
    if (!met || state->goal->met) return;
    state->goal->met = true;
    EDO__SIM_TRACE(EDO__INFO, "meets the goal \"%s\"", site->name);
}
