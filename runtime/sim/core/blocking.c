/* Marks the tasks that block in libc, and tells a failure's reader whom they kept waiting. */
#include "runtime/sim/core/blocking.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/node.h"

#include <stdio.h>
#include <string.h>

/* A call that has returned is reported until so many times the delay that it caused have passed. */
enum { RELEVANT_DELAYS = 20 };
enum { MAX_REPORTED = 3 };

/* A call that has kept a task waiting. It outlasts both tasks. */
struct delay {
    const edo_node *node;
    unsigned worker;
    struct party {
        uint64_t id;
        char name[EDO_MAX_NAME + 1];
    } holder, victim;
    struct edo__blocking_call call;
    edo_instant since, until; /* the victim waited */
    edo_duration took;        /* the call did */
};

static struct delay worst; /* of the calls that have returned lately */

void edo__blocking_begin(void) {
    worst = (struct delay){0};
}

/* The task that has waited longest for its worker, or NULL. */
static const struct edo__sim_task *victim_of(const struct edo__sim_task *sim_task) {
    const struct edo__sim_workers *workers = &sim_task->node->workers;
    const struct edo__list *queued = &sim_task->worker->queued;
    if (edo__list_empty(queued) && sim_task->worker != &workers->pool)
        queued = &workers->any.queued;
    return edo__list_empty(queued) ? NULL
                                   : EDO__CONTAINER(queued->next, struct edo__sim_task, held);
}

static void name_party(struct party *party, const struct edo__sim_task *sim_task) {
    const edo_task *task = sim_task->domain_member.task;
    party->id = task->id;
    *stpncpy(party->name, task->name, EDO_MAX_NAME) = '\0';
}

static void note(struct delay *delay, const struct edo__blocking_call *call,
                 const struct edo__sim_task *victim) {
    *delay = (struct delay){.node = victim->node,
                            .worker = call->sim_task->last_worker,
                            .call = *call,
                            .since = victim->queued_at,
                            .until = edo__world.now,
                            .took = edo__world.now - call->began};
    name_party(&delay->holder, call->sim_task);
    name_party(&delay->victim, victim);
}

static bool is_relevant(const struct delay *delay) {
    return delay->node &&
           (edo__world.now - delay->until) / RELEVANT_DELAYS <= delay->until - delay->since;
}

/* Of several calls in a row that keep one task waiting, the longest is to blame. */
static void remember(const struct edo__blocking_call *call, const struct edo__sim_task *victim) {
    edo_duration delay = edo__world.now - victim->queued_at;
    bool continues = worst.node == victim->node && worst.since == victim->queued_at &&
                     worst.holder.id == call->sim_task->domain_member.task->id;
    if (continues && edo__world.now - call->began <= worst.took)
        worst.until = edo__world.now;
    else if (delay > 0 && (!is_relevant(&worst) || delay >= worst.until - worst.since))
        note(&worst, call, victim);
}

void edo__blocking_begins(struct edo__blocking_call *call) {
    struct edo__sim_task *sim_task = edo__hooks && edo__simulating ? edo__world.sim_task : NULL;
    if (!sim_task || sim_task->blocks_worker) return;
    call->sim_task = sim_task;
    call->began = edo__world.now;
    sim_task->blocks_worker = call;
}

void edo__blocking_ends(struct edo__blocking_call *call) {
    if (!call->sim_task) return;
    assert(!edo__world.sim_task || call->sim_task == edo__world.sim_task);
    assert(call->sim_task->blocks_worker == call);
    call->sim_task->blocks_worker = NULL;
    const struct edo__sim_task *victim =
        edo__world.now > call->began ? victim_of(call->sim_task) : NULL;
    if (victim) remember(call, victim);
}

bool edo__blocking_may_delay_others(void) {
    const struct edo__sim_task *sim_task = edo__world.sim_task;
    return sim_task && sim_task->blocks_worker && !sim_task->node->is_workload &&
           sim_task->worker != &sim_task->node->workers.pool && !edo__is_alone(sim_task);
}

bool edo__is_alone(const struct edo__sim_task *sim_task) {
    EDO__LIST_EACH (link, &sim_task->node->domain.tasks) {
        const struct edo__domain_member *other =
            EDO__CONTAINER(link, struct edo__domain_member, link);
        if (other != &sim_task->domain_member && !other->task->blocking) return false;
    }
    return true;
}

/* ---- Reporting ---- */

static const char *advice_for(const char *name) {
    static const char *const by_part_of_name[][2] = {
        {EDO__INLINE_FILE_CALL, "spawn the task without inline_files"},
        {"sleep", "use edo_sleep"},
        {"yield", "use edo_yield"},
        {"getaddr", "use edo_resolve"},
        {"gethost", "use edo_resolve"},
        {"sync", "use edo_file_sync"},
        {"poll", "use edo_select or edo_poller"},
        {"select", "use edo_select or edo_poller"},
        {"mutex", "use edo_mutex"},
    };
    for (size_t i = 0; i < EDO__COUNT(by_part_of_name); i++) {
        if (strstr(name, by_part_of_name[i][0])) return by_part_of_name[i][1];
    }
    return "use edo's own call";
}

static const char *label(const struct party *party, char buffer[EDO__QUOTED_LABEL_SIZE]) {
    return edo__quoted_label(party->id, party->name, buffer);
}

static void describe(const struct delay *delay, bool goes_on) {
    char holder[EDO__QUOTED_LABEL_SIZE], victim[EDO__QUOTED_LABEL_SIZE], when[64] = "";
    if (delay->until < edo__world.now)
        (void)snprintf(when, sizeof when, ", until %s s before the failure",
                       EDO__SECONDS(edo__world.now - delay->until));
    edo__failure_add_at(&edo__world.verdict->failure, edo__place_of_call(delay->call.caller),
                        "%s %s worker %u of node %s for %s s in %s", label(&delay->holder, holder),
                        goes_on ? "has held" : "held", delay->worker, delay->node->name,
                        EDO__SECONDS(delay->took), delay->call.name);
    edo__failure_detail("  that kept %s waiting for %s s%s", label(&delay->victim, victim),
                        EDO__SECONDS(delay->until - delay->since), when);
    edo__failure_detail("  %s, or make the call in edo_spawn_blocking",
                        advice_for(delay->call.name));
}

/* Gives whether it described the task's call. */
static bool describe_if_delaying(const struct edo__sim_task *sim_task, edo_sim_outcome outcome) {
    const struct edo__blocking_call *call = sim_task ? sim_task->blocks_worker : NULL;
    const struct edo__sim_task *victim = call ? victim_of(sim_task) : NULL;
    if (!victim || (victim->queued_at == edo__world.now && outcome != EDO_SIM_DEADLOCK))
        return false;
    struct delay delay;
    note(&delay, call, victim);
    describe(&delay, true);
    return true;
}

void edo__blocking_describe(struct edo__failure *failure) {
    unsigned count = describe_if_delaying(edo__world.sim_task, failure->outcome);
    for (size_t i = 0; i < edo__node_count(); i++) {
        const struct edo__sim_workers *workers = &edo_sim_node_at(i)->workers;
        for (unsigned j = 0; j < workers->count && count < MAX_REPORTED; j++)
            count += describe_if_delaying(workers->all[j].holder, failure->outcome);
    }
    if (is_relevant(&worst)) describe(&worst, false);
}
