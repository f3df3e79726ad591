/* The set of ready tasks, and the choice of the next.
 *
 * For shrinking, a schedule is also described by its differences from a default one. In that, a
 * task that yields runs again, and one that waits is followed by the task that has been ready
 * longest. No task is preempted until its slice ends, and one that was goes on before the others.
 * A choice costs one draw however it is made, so forcing it does not shift the other
 * draws. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/event_log.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"

/* In the default schedule. Without a limit, a loop that yields until another task has run would
 * never end. */
enum { MAX_STEPS_IN_A_ROW = 1000 };
enum { CHOICES_TO_SIT_OUT = 8 };
enum { RIVALS_IN_A_CROWD = 8 };

struct forced {
    struct edo__entry entry;
    const struct edo__switch *order;
};

static struct ready {
    struct edo__sim_task **sim_tasks; /* from 1 */
    size_t count, capacity;

    bool tracks_default; /* the fields below are kept only if this is set */
    struct edo__list fifo;
    struct edo__sim_task *yielder; /* the last to be chosen, if it is ready again */
    struct edo__switch last;
    unsigned steps_in_a_row;
    struct edo__table forced;
} ready;

static uint64_t key_of(const struct edo__switch *order) {
    return edo__mix(edo__mix(1, order->after), order->step);
}

void edo__ready_begin(void) {
    const struct edo__plan *plan = edo__world.plan;
    ready = (struct ready){.tracks_default = plan->switches || plan->event_log};
    edo__list_init(&ready.fifo);
    edo__strategy_begin();
    for (size_t i = 0; plan->switches && i < plan->switch_count; i++) {
        struct forced *forced = edo__sim_alloc(sizeof *forced);
        forced->order = &plan->switches[i];
        edo__table_add(&ready.forced, &forced->entry, key_of(forced->order));
    }
}

void edo__ready_add(struct edo__sim_task *sim_task) {
    assert(!sim_task->ready_index);
    assert(!edo__list_linked(&sim_task->held));
    sim_task->ready_index = ++ready.count;
    EDO__MAKE_ROOM(ready.sim_tasks, ready.capacity, ready.count);
    ready.sim_tasks[sim_task->ready_index] = sim_task;
    edo_node *node = sim_task->node;
    edo__list_push(&node->ready, &sim_task->node_link);
    node->ready_count++;
    node->preempted_ready += sim_task->preempted;
    sim_task->worker->ready_count++;
    if (EDO__LIKELY(!ready.tracks_default)) return;
    edo__list_push(&ready.fifo, &sim_task->fifo_link);
    if (sim_task == edo__world.sim_task && !sim_task->preempted) ready.yielder = sim_task;
}

void edo__ready_remove(struct edo__sim_task *sim_task) {
    assert(sim_task->ready_index > 0);
    assert(sim_task->ready_index <= ready.count);
    assert(ready.sim_tasks[sim_task->ready_index] == sim_task);
    struct edo__sim_task *last = ready.sim_tasks[ready.count--];
    ready.sim_tasks[sim_task->ready_index] = last;
    last->ready_index = sim_task->ready_index;
    sim_task->ready_index = 0;
    edo__list_remove(&sim_task->node_link);
    sim_task->node->ready_count--;
    sim_task->node->preempted_ready -= sim_task->preempted;
    assert(sim_task->worker->ready_count > 0);
    sim_task->worker->ready_count--;
    if (EDO__LIKELY(!ready.tracks_default)) return;
    edo__list_remove(&sim_task->fifo_link);
    if (sim_task == ready.yielder) ready.yielder = NULL;
}

size_t edo__ready_count(void) {
    return ready.count;
}

/* ---- Comparing with the default schedule ---- */

/* What one choice is made among. */
struct choice {
    struct edo__sim_task *const *sim_tasks;
    size_t count;
    struct edo__sim_task *by_default;
    bool continues;    /* that is the task which has just run */
    const void *where; /* at a preemption point */
    uint64_t accesses; /* since that point, between instructions */
};

static const struct edo__switch *forced_next(void) {
    const struct edo__entry *entry = edo__table_find(&ready.forced, key_of(&ready.last));
    return entry ? EDO__CONTAINER(entry, struct forced, entry)->order : NULL;
}

uint64_t edo__ready_forced_accesses(void) {
    const struct edo__switch *order = forced_next();
    return order ? order->accesses : 0;
}

static struct edo__sim_task *forced_or_default(const struct choice *choice) {
    const struct edo__switch *order = forced_next();
    for (size_t i = 0; order && order->accesses == choice->accesses && i < choice->count; i++) {
        if (choice->sim_tasks[i]->domain_member.task->id == order->to) return choice->sim_tasks[i];
    }
    return choice->by_default;
}

static struct edo__sim_task *note_step(struct edo__sim_task *sim_task) {
    ready.last =
        (struct edo__switch){.after = sim_task->domain_member.task->id, .step = ++sim_task->steps};
    return sim_task;
}

static struct edo__sim_task *compare_with_default(const struct choice *choice,
                                                  struct edo__sim_task *chosen) {
    bool is_probed = choice->accesses && edo__world.plan->probe.mode == EDO__STRIKE;
    if (edo__world.plan->switches && !is_probed) chosen = forced_or_default(choice);
    ready.last.to = chosen->domain_member.task->id;
    ready.last.accesses = choice->accesses;
    if (chosen != choice->by_default)
        edo__event_log_switch(&ready.last, choice->by_default, chosen, choice->continues,
                              choice->where);
    if (chosen != edo__world.sim_task)
        ready.steps_in_a_row = chosen == ready.yielder ? ready.steps_in_a_row + 1 : 0;
    ready.yielder = NULL;
    return note_step(chosen);
}

static bool yielder_continues(const struct edo__sim_task *sim_task) {
    assert(!ready.yielder || ready.yielder->ready_index);
    return sim_task && sim_task == ready.yielder && ready.steps_in_a_row < MAX_STEPS_IN_A_ROW;
}

/* ---- Choosing ---- */

struct edo__sim_task *edo__ready_choose(void) {
    assert(ready.count > 0);
    assert(!edo__world.sim_task);
    struct choice choice = {.sim_tasks = ready.sim_tasks + 1, .count = ready.count};
    uint64_t bits = edo__draw("next task", ready.count);
    struct edo__sim_task *chosen =
        ready.count == 1 ? choice.sim_tasks[0]
                         : edo__strategy_choose(choice.sim_tasks, ready.count,
                                                edo__part_of(bits, ready.count), bits, NULL);
    if (EDO__LIKELY(!ready.tracks_default)) return chosen;
    choice.continues = yielder_continues(ready.yielder);
    choice.by_default = choice.continues
                            ? ready.yielder
                            : EDO__CONTAINER(ready.fifo.next, struct edo__sim_task, fifo_link);
    return compare_with_default(&choice, chosen);
}

/* Adds the oldest of the node's ready tasks that could run, and returns the new count. */
static size_t gather(edo_node *node, const struct edo__sim_task *running,
                     struct edo__sim_task *out[EDO__MAX_RANKED], size_t count) {
    size_t passed_over = 0;
    size_t most = edo__is_crowded(node) ? RIVALS_IN_A_CROWD : EDO__MAX_RANKED;
    size_t end = EDO__MIN(count + most, EDO__MAX_RANKED);
    for (struct edo__list *link = node->ready.next;
         link != &node->ready && count < end && passed_over < 2 * most;) {
        struct edo__sim_task *sim_task = EDO__CONTAINER(link, struct edo__sim_task, node_link);
        link = link->next;
        if (edo__workers_have_room(&node->workers, sim_task, running))
            out[count++] = sim_task;
        else if (edo__workers_have_room(&node->workers, sim_task, NULL))
            passed_over++;
        else
            edo__worker_queue(sim_task);
    }
    return count;
}

static void find_default_on_node(struct choice *choice, bool slice_ended) {
    choice->by_default = choice->sim_tasks[slice_ended];
    choice->continues = choice->where && !slice_ended;
    for (size_t i = 0; i < choice->count && !choice->where && !choice->continues; i++) {
        choice->continues = yielder_continues(choice->sim_tasks[i]);
        if (choice->continues || choice->sim_tasks[i]->preempted)
            choice->by_default = choice->sim_tasks[i];
    }
}

/* A stop between instructions is dear, and is wasted if the task goes on before the others have got
 * to what it shares with them. */
static struct edo__sim_task *pass_over_stopped(const struct choice *choice,
                                               struct edo__sim_task *chosen) {
    chosen->choices_to_sit_out--;
    for (size_t i = 0; i < choice->count; i++) {
        if (choice->sim_tasks[i]->choices_to_sit_out == 0) return choice->sim_tasks[i];
    }
    return chosen;
}

static struct edo__sim_task *choose_among(struct choice *choice, bool slice_ended) {
    uint64_t bits = edo__draw(choice->where ? "preemption" : "next task", choice->count);
    uint64_t odds = UINT64_C(1) << edo__world.style.preemption_shift;
    bool stays = choice->where && !slice_ended && (bits >> 24 & (odds - 1)) != 0;
    struct edo__sim_task *chosen =
        choice->count == 1 ? choice->sim_tasks[0]
                           : edo__strategy_choose(choice->sim_tasks, choice->count,
                                                  stays ? 0 : edo__part_of(bits, choice->count),
                                                  bits, choice->where);
    if (EDO__UNLIKELY(chosen->choices_to_sit_out)) chosen = pass_over_stopped(choice, chosen);
    if (EDO__LIKELY(!ready.tracks_default)) return chosen;
    find_default_on_node(choice, slice_ended);
    return compare_with_default(choice, chosen);
}

EDO__OUTLINED struct edo__sim_task *gather_and_choose(edo_node *node, struct edo__sim_task *running,
                                                      const void *where, bool slice_ended) {
    struct edo__sim_task *sim_tasks[EDO__MAX_RANKED];
    sim_tasks[0] = running;
    struct choice choice = {sim_tasks, gather(node, running, sim_tasks, running != NULL),
                            .where = where};
    assert(choice.count > 0);
    return running && choice.count == 1 ? note_step(running) : choose_among(&choice, slice_ended);
}

struct edo__sim_task *edo__ready_choose_on(edo_node *node, struct edo__sim_task *running,
                                           const void *where, bool slice_ended) {
    assert(running == edo__world.sim_task);
    assert(!running == !where);
    if (running && node->ready_count == 0) return note_step(running);
    return gather_and_choose(node, running, where, slice_ended);
}

/* ---- Between instructions ---- */

bool edo__ready_has_rival(struct edo__sim_task *running) {
    struct edo__sim_task *sim_tasks[EDO__MAX_RANKED];
    return running->node->ready_count > 0 &&
           gather(running->node, running, sim_tasks, EDO__MAX_RANKED - 1) == EDO__MAX_RANKED;
}

struct edo__sim_task *edo__ready_choose_instead(struct edo__sim_task *running, const void *where,
                                                uint64_t accesses) {
    struct edo__sim_task *sim_tasks[EDO__MAX_RANKED];
    struct choice choice = {
        sim_tasks, gather(running->node, running, sim_tasks, 0), running, true, where, accesses};
    if (choice.count == 0) return running;
    running->choices_to_sit_out = CHOICES_TO_SIT_OUT;
    struct edo__sim_task *chosen = sim_tasks[edo__choose("preemption", choice.count)];
    if (chosen->choices_to_sit_out) chosen = pass_over_stopped(&choice, chosen);
    return ready.tracks_default ? compare_with_default(&choice, chosen) : chosen;
}

struct edo__sim_task *edo__ready_first_preempted(const edo_node *node) {
    EDO__LIST_EACH (link, &node->ready) {
        struct edo__sim_task *sim_task = EDO__CONTAINER(link, struct edo__sim_task, node_link);
        if (sim_task->preempted) return sim_task;
    }
    return NULL;
}
